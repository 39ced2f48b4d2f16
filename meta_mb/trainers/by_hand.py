"""Keeping the record of a run true when the user builds its parts."""

from collections.abc import Mapping
from typing import Any

from meta_mb.baselines import NeuralBaseline
from meta_mb.core import METHODS, UserError
from meta_mb.core.registry import import_object
from meta_mb.core.settings import RunSettings
from meta_mb.environments import Environment
from meta_mb.meta_algos import Adaptation
from meta_mb.policies import (
    AdvisedPolicy,
    CategoricalMLPPolicy,
    DreamerPolicy,
    GaussianMLPPolicy,
    RecurrentPolicy,
)
from meta_mb.runs.record import component_names

_SECTIONS = {"processor": "advantages"}  # the other parts are named as their sections
_DESCRIBED_BY_SETTINGS = (
    AdvisedPolicy,
    DreamerPolicy,
    GaussianMLPPolicy,
    CategoricalMLPPolicy,
    RecurrentPolicy,
    Adaptation,
)


def reconciled(settings: RunSettings, env: Environment, parts: Mapping[str, Any]) -> RunSettings:
    """The settings, with those of the environment and of each part that has its own."""
    changes = env.settings()
    for name, actual in changes.items():
        asked, unset = getattr(settings, name), getattr(RunSettings(), name)
        if asked not in (unset, getattr(settings.merged({name: actual}), name)):
            raise UserError(
                f"the settings have {name}={asked}, but the Environment was built with {actual}"
            )
    for role, part in parts.items():
        name, own = _SECTIONS.get(role, role), getattr(part, "settings", None)
        if own is not None and type(own) is type(getattr(settings, name, None)):
            changes[name] = own
    if hasattr(settings, "value") and (
        baseline := getattr(parts.get("processor"), "baseline", None)
    ):
        changes["value"] = (
            baseline.settings if isinstance(baseline, NeuralBaseline) else {"kind": "linear"}
        )
    return settings.merged(changes)


def own_components(
    trainer: type, method: str, env: Environment, parts: Mapping[str, Any]
) -> dict[str, str]:
    """The names of all that a snapshot could not build again."""
    is_stock = method in METHODS and import_object(METHODS[method].trainer) is trainer
    own = {role: x for role, x in parts.items() if type(x) not in _DESCRIBED_BY_SETTINGS}
    return component_names(trainer=None if is_stock else trainer, env=env.factory, **own)
