"""Building a snapshot's model and planner again. Snapshots hold no code, so rules are looked up."""

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from meta_mb.core import EnvSpec, Params, Trajectories, UserError
from meta_mb.core.arrays import Array
from meta_mb.core.imports import import_object
from meta_mb.core.settings import ModelSettings, PlannerSettings, RefiningSettings
from meta_mb.core.spec import TransitionFunction
from meta_mb.core.trust import untrusted
from meta_mb.environments.environment import Environment
from meta_mb.networks.network import Networks
from meta_mb.policies.policy import Acted, SteppingPolicy
from meta_mb.runs.snapshots import Snapshot
from meta_mb_envs import ENV_IDS, STOCK_IDS

Rules = Mapping[str, Any]
"""Any of a `reward`, a `terminated` and a list of `constraints`."""


def given_rules(spec: EnvSpec, params: Params) -> list[str]:
    """The names of the rules that a model with these parameters did not learn."""
    learned = {
        "reward": params["delta_mean"].shape[-1] > spec.plain.observation_size,
        "terminated": "end_weight" in params,
    }
    return [name for name, is_learned in learned.items() if not is_learned]


def knows_no_reward(snapshot: Snapshot, params: Params) -> bool:
    """Whether the model was fitted to data in which nothing pays, or ends an episode."""
    is_learned = "reward" not in given_rules(snapshot.spec, params)
    is_flat = is_learned and not params["delta_scale"][:, -1].any()
    can_end = np.any(params.get("end_weight", 0))
    return is_flat and not can_end and snapshot.record.settings["offline"]


def stored_model(spec: EnvSpec, section: dict[str, Any], networks: Networks, rules: Rules) -> Any:
    """The ensemble of a stored section `model`. `rules` are those that it did not learn."""
    from meta_mb.dynamics.stock import build_model  # this loads TensorFlow

    changes: Any = rules
    settings = ModelSettings().merged(section | {"reward": "auto", "terminated": "auto"})
    return build_model(dataclasses.replace(spec, **changes), settings, networks)


class StoredPlanner(SteppingPolicy):
    """A snapshot's planner, built when it first acts.

    Args:
        rules: Those that the user passed.
        stated: The spec of the environment that it acts in, if that is known.
    """

    stochastic, plans = False, True

    def __init__(
        self,
        snapshot: Snapshot,
        sections: dict[str, Any],
        networks: Networks,
        rules: Rules,
        stated: EnvSpec | None = None,
    ) -> None:
        super().__init__(snapshot.spec)
        self._snapshot, self._sections, self.networks = snapshot, sections, networks
        self._rules, self._stated = rules, stated

    def within(self, spec: EnvSpec) -> "StoredPlanner":
        return StoredPlanner(self._snapshot, self._sections, self.networks, self._rules, spec)

    def init(self, rng: np.random.Generator) -> Params:
        return self._planner.init(rng)

    def first_state(self, *arguments: Any, **named: Any) -> Array:
        return self._planner.first_state(*arguments, **named)

    def step_rows(self, *arguments: Any, **named: Any) -> Acted:
        return self._planner.step_rows(*arguments, **named)

    def with_reward(self, state: Array, rewards: Array) -> Array:
        return self._planner.with_reward(state, rewards)

    def next_episode(self, params: Params, obs: Array, state: Array) -> Array:
        return self._planner.next_episode(params, obs, state)

    def after_episodes(self, params: Params, batch: Trajectories) -> Params:
        return self._planner.after_episodes(params, batch)

    @cached_property
    def _planner(self) -> SteppingPolicy:
        from meta_mb.planners.planner import Planner, with_context

        sections, params = self._sections, self._snapshot.arrays["policy"]
        known = self._snapshot, self._rules, self._stated
        rules = {name: stored_rule(name, *known) for name in given_rules(self.spec, params)}
        if knows_no_reward(self._snapshot, params):
            raise UserError(
                "this run's data had no rewards, so it has a model but no policy. Plan in it with "
                "a cost of your own: meta_mb.MPC(meta_mb.load_model(run), cost)"
            )
        names = sections.get("constraints", ())
        constraints = self._rules.get("constraints", names if self._stated else ())
        if names and not constraints:
            raise UserError(
                f"this planner keeps the constraints {', '.join(names)}, whose code is not stored. "
                "Pass them from Python: load_policy(snapshot, constraints=[...])"
            )
        settings = RefiningSettings() if sections["refines"] else PlannerSettings()
        model = stored_model(self.spec, sections["model"], self.networks, rules)
        return with_context(
            Planner(self.spec, model, settings.merged(sections["planner"]), constraints=constraints)
        )


def stored_rule(
    name: str,
    snapshot: Snapshot,
    passed: Rules,
    stated: EnvSpec | None = None,
    loader: str = "load_policy",
) -> TransitionFunction:
    """A rule that the model did not learn. Without a `stated` spec, nothing is imported for it."""
    if name in passed:
        return passed[name]
    record, rule = snapshot.record, None
    described = snapshot.contents.policy
    choice = (record.settings.get("model") or (described.settings if described else {})["model"])[
        name
    ]
    env_id, arguments = record.settings["env"], record.settings["env_kwargs"]
    if name in record.components:
        choice = record.components[name]
    elif stated:
        rule = getattr(stated, name) if choice == "auto" else import_object(choice)
    elif choice == "auto" and env_id in (*ENV_IDS, *STOCK_IDS) and not untrusted(arguments):
        with Environment(env_id, arguments, snapshot.spec.horizon) as env:
            rule = getattr(env.spec, name)
    if rule is None:
        what = f"its environment's {name}()" if choice == "auto" else choice
        raise UserError(
            f"this run was trained with {what}, whose code is not stored. "
            f"Pass it from Python: {loader}(snapshot, {name}=...)"
        )
    return rule


def unused_rule(obs: Array, action: Array, next_obs: Array, xp: Any) -> Array:
    """Stands in for one that a model was given, where only its dynamics are wanted."""
    return xp.zeros_like(obs[..., 0])
