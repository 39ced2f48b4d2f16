"""Keeping the record of a run true when the user builds its parts."""

from collections.abc import Mapping
from typing import Any

from meta_mb.baselines import NeuralBaseline
from meta_mb.core import METHODS, UserError
from meta_mb.core.registry import import_object
from meta_mb.core.secrets import without_secrets
from meta_mb.core.settings import RunSettings, Section
from meta_mb.core.settings.presets import situational
from meta_mb.core.settings.schema import dotted, nested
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
    """The settings, with those of the environment and of each part that has its own.

    They take the place of defaults only. One that differs from an explicit setting is refused.
    """
    explicit, changes = settings.explicit(), env.settings()
    for name, actual in changes.items():
        asked, unset = getattr(settings, name), getattr(RunSettings(), name)
        if asked not in (unset, getattr(settings.merged({name: actual}), name)):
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
    for suited in situational(settings.merged(changes)):
        settings = settings.merged(
            nested({k: x for k, x in dotted(suited).items() if k not in explicit})
        )
    return settings.merged(changes)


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
        own = baseline.settings if isinstance(baseline, NeuralBaseline) else {"kind": "linear"}
        found["baseline"] = "value", own
    return found


def own_components(
    trainer: type, method: str, env: Environment, parts: Mapping[str, Any]
) -> dict[str, str]:
    """The names of all that a snapshot could not build again."""
    is_stock = method in METHODS and import_object(METHODS[method].trainer) is trainer
    own = {role: x for role, x in parts.items() if type(x) not in _DESCRIBED_BY_SETTINGS}
    return component_names(trainer=None if is_stock else trainer, env=env.factory, **own)
