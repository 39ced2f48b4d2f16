"""Loading a trained policy. Unless it plans, or needs its trainer, that takes NumPy alone."""

import dataclasses
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from meta_mb.core import METHODS, EnvSpec, Method, UserError
from meta_mb.core.contents import PLANNER
from meta_mb.core.imports import import_object
from meta_mb.core.prior import Prior, PriorFunction
from meta_mb.core.registry import find_method
from meta_mb.core.spec import TransitionFunction, passed_rules
from meta_mb.core.trust import check_trusted
from meta_mb.networks.network import STOCK, Networks, checked_networks
from meta_mb.policies import Policy
from meta_mb.policies.context import ContextPolicy
from meta_mb.policies.feedforward import CategoricalMLPPolicy, GaussianMLPPolicy
from meta_mb.policies.recurrent import RecurrentPolicy
from meta_mb.policies.trained import OwnParts, TrainedPolicy
from meta_mb.runs import read_snapshot
from meta_mb.runs.files import PathLike
from meta_mb.runs.fingerprints import warn_of_changes
from meta_mb.runs.record import RunRecord
from meta_mb.runs.snapshots import Snapshot

_STANDARD = {
    x.kind: x for x in (GaussianMLPPolicy, CategoricalMLPPolicy, RecurrentPolicy, ContextPolicy)
}


class MissingMethodError(UserError):
    """Only the run's method can build its policy, and loading imports nothing that a file names."""

    method: str


def load_policy(
    snapshot: PathLike,
    *,
    policy: Policy | None = None,
    method: Method | str | None = None,
    networks: Networks = STOCK,
    processor: Any = None,
    adaptation: Any = None,
    reward: TransitionFunction | None = None,
    terminated: TransitionFunction | None = None,
    constraints: Sequence[TransitionFunction] = (),
    prior: PriorFunction | None = None,
    seed: int | None = None,
) -> TrainedPolicy:
    """Load the policy of a snapshot file, or of a run folder's newest snapshot.

    Snapshots hold no code, so whatever of your own the policy was built with is needed again.

    Args:
        policy: The policy object, if the run was built with one of your own.
        method: Your `Method`, or its `module:name`, if its trainer builds a policy of its own.
        networks: Those that the run was given.
        processor, adaptation: Likewise. Only adapting needs them.
        reward, terminated: The functions that a planner was trained with, if it cannot find them.
        constraints, prior: Those that the run was given.
        seed: Of the exploration noise.
    """
    loaded = read_snapshot(snapshot, only="policy/")
    _check_networks(loaded, checked_networks(networks))
    rules = passed_rules(reward, terminated)
    if (
        limits := {"constraints": [*constraints]} if constraints else {}
    ) and "constraints" not in loaded.record.settings:
        raise UserError("only a planner takes constraints")
    parts = OwnParts(processor, adaptation, networks, method, prior=stored_prior(loaded, prior))

    def rebuilt(spec: EnvSpec) -> Policy:
        found = {"reward": spec.reward, "terminated": spec.terminated}
        return rebuilt_trainer(loaded, method, networks, "policy", found | rules).policy

    if (policy := policy or _described(loaded, networks, rules | limits)) is None:
        policy = rebuilt(loaded.spec)
        parts = parts._replace(planner=rebuilt if policy.plans else None)
    if not policy.plans:  # whose model may have come to learn more than it began with
        stored = loaded.arrays.get("policy", {})
        for name, x in policy.init(np.random.default_rng(0)).items():
            if name not in stored or stored[name].shape != np.shape(x):
                raise UserError(
                    f"{snapshot} has no {name} of shape {np.shape(x)}, which this policy needs. It "
                    "is damaged, or holds another policy: pass that as policy=..."
                )
    return TrainedPolicy(policy, loaded, parts, seed)


def stored_prior(
    snapshot: Snapshot, function: PriorFunction | None, loader: str = "load_policy"
) -> Prior | None:
    settings = snapshot.record.settings
    if settings["prior"] and function is None:
        raise UserError(
            f"this run learned a correction to the prior {settings['prior']}, whose code is not "
            f"stored. Pass it again: {loader}(snapshot, prior=...)"
        )
    if function is not None and not settings["prior"]:
        raise UserError("the run had no prior; leave it out")
    stored = snapshot.contents.env_spec
    spec = EnvSpec.from_json(stored) if stored else snapshot.spec
    return function and Prior(function, spec, settings["prior_bound"])


def _check_networks(snapshot: Snapshot, networks: Networks) -> None:
    record, described = snapshot.record, snapshot.contents.policy
    for role in networks.given():
        if described and not (role in described.networks or f"{role}_network" in record.components):
            raise UserError(f"the run had no {role} network of your own; leave it out")
    warn_of_changes(record.fingerprints, **networks.by_role())


def _described(snapshot: Snapshot, networks: Networks, rules: dict[str, Any]) -> Policy | None:
    """The policy, if it is of a kind that is known here and all its networks are at hand."""
    if (described := snapshot.contents.policy) is None:
        return None
    if missing := [role for role in described.networks if role not in networks.given()]:
        if own := snapshot.record.components.get(f"{missing[0]}_network"):
            raise UserError(
                f"the snapshot holds the weights of a network from {own}, whose code is not "
                f"stored. Pass it again: load_policy(snapshot, networks=Networks({missing[0]}=...))"
            )
        return None
    if described.kind == PLANNER:
        from meta_mb.evaluation.stored_model import StoredPlanner  # this loads Gymnasium

        return StoredPlanner(snapshot, described.settings, networks, rules)
    if (kind := _STANDARD.get(described.kind)) is None:
        paths = (
            x.policies[described.kind]
            for _, x in METHODS.loadable()
            if described.kind in x.policies
        )
        kind = import_object(path) if (path := next(paths, None)) else None
    return kind.from_sections(snapshot.spec, described.settings, networks) if kind else None


def not_stored(role: str, source: str) -> UserError:
    cure = f". Pass one from Python: load_policy(snapshot, {role}=...)" * (role != "model")
    return UserError(f"the snapshot needs a {role} from {source}, whose code is not stored{cure}")


def rebuilt_trainer(
    snapshot: Snapshot,
    method: Method | str | None,
    networks: Networks,
    role: str,
    rules: dict[str, Any],
) -> Any:
    """The run's trainer, for the sake of one of its parts. It opens no environment."""
    record, contents = snapshot.record, snapshot.contents
    by_hand = [
        record.components[x] for x in ("policy", "model", "trainer") if x in record.components
    ]
    if method is None and by_hand:
        raise not_stored(role, by_hand[0])
    module, is_named, _ = record.method.partition(":")
    if method is None and not (module in sys.modules if is_named else module in METHODS):
        error = MissingMethodError(
            f"only the method {record.method} can build this snapshot's {role}, and its code is "
            "not stored. Install it, or pass it from Python: load_policy(snapshot, method=...)"
        )
        error.method = record.method
        raise error
    from meta_mb.environments.hosted import HostedEnvironment  # this loads Gymnasium

    method = method if isinstance(method, Method) else find_method(method or record.method)
    settings = method.settings().merged(record.settings)
    env = HostedEnvironment(settings.env or record.components.get("env", ""), settings)
    env.spec = EnvSpec.from_json(contents.env_spec) if contents.env_spec else snapshot.spec
    env.spec = dataclasses.replace(
        env.spec, has_exact_horizon=settings.horizon is not None, **rules
    )
    return method.build_trainer(env, settings, networks)


def load_trusted(snapshot: PathLike, trust: bool, prior: Any = None) -> TrainedPolicy:
    """Unlike `load_policy`, a command imports the run's prior and method, if they are trusted."""
    if not (name := read_snapshot(snapshot, "policy/").record.settings["prior"]):
        prior = None
    elif prior is None:
        if not trust:
            check_trusted({"prior": name}, snapshot)
        prior = import_object(name)
    try:
        return load_policy(snapshot, prior=prior)
    except MissingMethodError as error:
        if not trust:
            check_trusted({"method": error.method}, snapshot)
        return load_policy(snapshot, method=error.method, prior=prior)


def environment_of(record: RunRecord) -> str:
    """The id of a run's environment."""
    if record.settings["env"] is None and "env" not in record.components:
        raise UserError("the run learned from data alone; name an environment with --env")
    if record.settings["env"] is None:
        raise UserError(
            f"the run's environment came from the function {record.components.get('env')}, "
            "which is not stored. Pass it again from Python, as env=..."
        )
    return record.settings["env"]
