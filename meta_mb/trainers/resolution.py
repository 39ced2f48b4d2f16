"""From the settings that were asked for to those that a run uses, however its trainer is built.

This loads no TensorFlow, so that mistakes show at once.
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from meta_mb.core import EnvSpec, UserError
from meta_mb.core.contents import PLANNER
from meta_mb.core.secrets import without_secrets
from meta_mb.core.settings import RateSettings, RunSettings, Section, ValueSettings
from meta_mb.core.settings.memory import check_memory
from meta_mb.core.settings.schema import dotted, leaves, nested
from meta_mb.environments.environment import Environment
from meta_mb.policies import Policy
from meta_mb.runs import read_snapshot
from meta_mb.runs.snapshots import Snapshot
from meta_mb.stages.channels import MODEL
from meta_mb.workers.stage import InitialState

_SECTIONS = {"processor": "advantages"}  # the other parts are named as their sections


def resolved(settings: RunSettings, env: Environment, parts: Mapping[str, Any]) -> RunSettings:
    """The settings, with those of the environment and of each part that has its own.

    They take the place of defaults only. One that differs from an explicit setting is refused.
    """
    explicit, changes = settings.explicit(), env.settings()
    for name, actual in changes.items():
        asked, unset = getattr(settings, name), getattr(RunSettings(), name)
        is_derived = name.startswith("action_") and not env.exists  # one for each, in float32
        if not is_derived and asked not in (unset, getattr(settings.merged({name: actual}), name)):
            raise UserError(
                f"the settings have {name}={without_secrets(asked)}, but the Environment was "
                f"built with {without_secrets(actual)}"
            )
    for role, (name, own) in _sections(settings, parts).items():
        for field, actual in (own if isinstance(own, dict) else vars(own)).items():
            asked = getattr(getattr(settings, name), field, actual)
            if f"{name}.{field}" in explicit and asked != actual:
                raise UserError(
                    f"the settings have {name}.{field}={asked}, but the {role} was built with "
                    f"{actual}; build it with settings.{name}, or leave the setting out"
                )
        if isinstance(own, dict) or type(own) is type(getattr(settings, name)):
            changes[name] = own
    suited = inherited_architecture(settings)
    known = settings.merged(nested(suited)).merged(changes)
    for change in (*known.situational(), *known.for_episodes(env.spec)):
        suited = {name: x for name, x in dotted(change).items() if name not in explicit} | suited
    settings = settings.merged(nested(suited)).merged(changes)
    chosen = [x for x in _chosen_schedules(settings, explicit) if x not in changes]
    spans = {x: max(1, settings.steps_learned_from(x, env.spec)) for x in chosen}
    settings = settings.merged({name: {"schedule_steps": x} for name, x in spans.items()})
    if settings.history is None and env.spec.history:
        settings = settings.merged({"history": env.spec.history})
    if parts and (settings.history or 0) != env.spec.history:
        raise UserError(
            f"the {next(iter(parts))} was built for a history of {env.spec.history}; call "
            f"env.use_history({settings.history}) before you build it"
        )
    env.use_history(settings.history or 0)
    check_memory(settings, env.spec)
    return settings


def _chosen_schedules(settings: RunSettings, explicit: Collection[str]) -> list[str]:
    """The sections whose decay of the learning rate the user has chosen, but given no length."""
    return [
        name
        for name, x in vars(settings).items()
        if isinstance(x, RateSettings) and x.schedule != "constant"
        if f"{name}.schedule" in explicit and f"{name}.schedule_steps" not in explicit
    ]


def _sections(settings: RunSettings, parts: Mapping[str, Any]) -> dict[str, tuple[str, Any]]:
    """By a part's role: the section that it stands for, and its own settings."""
    found = {
        role: (name, part.settings)
        for role, part in parts.items()
        if isinstance(getattr(part, "settings", None), Section)
        and hasattr(settings, name := _SECTIONS.get(role, role))
    }
    baseline = getattr(parts.get("processor"), "baseline", None)
    if baseline and hasattr(settings, "value"):
        own = getattr(baseline, "settings", None)
        found["baseline"] = "value", own if isinstance(own, ValueSettings) else {"kind": "linear"}
    return found


def inherited_architecture(settings: RunSettings) -> dict[str, Any]:
    """By dotted name, the settings that the networks of the snapshot `init_from` dictate."""
    explicit = settings.explicit() - ({"history"} if settings.history is None else set())
    unset = [
        x.path for x in leaves(settings) if x.marks.get("architecture") and x.path not in explicit
    ]
    if not (settings.init_from and unset):
        return {}
    stored = dotted(read_snapshot(settings.init_from, "policy/").record.settings)
    return {name: stored[name] for name in unset if name in stored}


def read_initial_state(settings: RunSettings, policy: Policy) -> InitialState:
    """What a new run can take over from another's snapshot."""
    snapshot = read_snapshot(path := settings.init_from or "")
    snapshot.spec.check_matches(policy.spec)
    _check_same_actions(snapshot, settings, policy.spec)
    theirs, ours = snapshot.contents.policy, policy.description()
    if theirs and ours and ("encoder" in theirs.networks) != ("encoder" in ours.networks):
        raise UserError(f"of this run and {path}, only one has an encoder; give both the same")
    params, executor = snapshot.arrays["policy"], snapshot.arrays.get("executor", {})
    slot = executor.get("slots", {}).get(MODEL.name)  # a policy that was saved alone has none
    if theirs and theirs.kind == PLANNER:  # its parameters are its model's
        return InitialState(model=slot["message"] if slot else params)
    states = [x["train_state"] for x in executor.get("stages", {}).values() if "train_state" in x]
    moments, was_offline = (
        states[0]["moments"] if states else None,
        snapshot.record.settings["offline"],
    )
    return InitialState(params, slot and slot["message"], moments, was_offline=was_offline)


def _check_same_actions(snapshot: Snapshot, settings: RunSettings, spec: EnvSpec) -> None:
    """Networks give and take actions as fractions of their range, or of a prior's correction."""
    stored, theirs = snapshot.record.settings, snapshot.spec
    cure = "Its weights would then mean other actions. Train that run with these flags too"
    if (stored["prior"] and stored["prior_bound"]) != (settings.prior and settings.prior_bound):
        had = f"a prior with the bound {stored['prior_bound']}" if stored["prior"] else "no prior"
        raise UserError(f"{settings.init_from} has {had}, unlike this run. {cure}")
    old, new = (np.stack([x.action_low, x.action_high]) for x in (theirs, spec))
    if (settings.action_low or settings.action_high) and not np.allclose(old, new):
        raise UserError(
            f"{settings.init_from} acts from {theirs.action_low} to {theirs.action_high}, and this "
            f"run from {spec.action_low} to {spec.action_high}. {cure}"
        )
