"""From what the user asked for to a run's settings: the preset, then a file, then arguments."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from meta_mb.api.env_arguments import merged_arguments
from meta_mb.core import EnvSpec, UserError
from meta_mb.core.errors import suggest
from meta_mb.core.registry import find_method
from meta_mb.core.settings import RunSettings
from meta_mb.core.settings.presets import situational, suited_preset
from meta_mb.core.settings.schema import dotted, nested
from meta_mb.core.trust import check_trusted, remember_named
from meta_mb.runs import read_snapshot
from meta_mb.runs.documents import read_settings
from meta_mb.runs.files import PathLike
from meta_mb.runs.record import settings_of

_BESIDE_SETTINGS = ("method", "preset", "grid")
# The settings that give stored weights their meaning.
_LAYERS = {
    "policy": "hidden_sizes activation cell cell_size std std_transform squash action_repeat bins "
    "reward_limit value_limit latent_size stack memory_size groups classes channels",
    "encoder": "size cell_features cell_outputs reward_input predictor_size",
    "model": "members hidden_sizes activation probabilistic cell cell_size reward terminated",
}


@dataclass(frozen=True)
class Request:
    """A method, the preset if one was named, and the user's changes to it."""

    method: str
    preset: str | None
    changes: dict[str, Any]

    @classmethod
    def of(
        cls,
        method: str,
        env: object,
        preset: str | None,
        config: PathLike | None,
        settings: Mapping[str, Any],
        passed: Iterable[str] = (),
        trust: bool = False,
    ) -> Self:
        """Lay `settings` over the file `config`. `passed` names the user's functions."""
        stored = read_config(config, passed)
        if "grid" in stored:
            raise UserError(f"{config} has a grid; `meta-mb sweep` takes such a file")
        if stored.get("method", method) != method:
            raise UserError(f"{config} holds settings for {stored['method']}, not for {method}")
        lower = nested(settings_of(stored))
        if "format_version" in stored and isinstance(env, str) and env != stored.get("env"):
            # A run's record holds its environment's time limit and arguments, which suit no other.
            lower |= {"horizon": None, "env_kwargs": {}}
        changes = layered(lower, given := nested(settings))
        used = changes | {"method": method} | ({} if env is None else {"env": env})
        admit(config, stored, given | {"method": method, "env": env}, used, trust)
        return cls(method, preset or stored.get("preset"), changes)

    def check_inherited(self) -> None:
        """Refuse what the snapshot `init_from` would add to the settings, unless it is trusted."""
        asked, own = self.asked(), dotted(self.changes)
        inherited = {k: x for k, x in dotted(_layers_of(asked)).items() if k not in own}
        check_trusted(inherited, asked.init_from)

    def asked(self) -> RunSettings:
        """The settings, as far as they are known before the environment is built."""
        method = find_method(self.method)
        return (
            method.settings().merged(method.preset(self.preset or "default")).merged(self.changes)
        )

    def resolved(self, spec: EnvSpec, env_id: str | None) -> tuple[str, RunSettings]:
        """The preset for this environment, and the settings."""
        method, asked = find_method(self.method), self.asked()
        preset = self.preset or suited_preset(method.presets, spec, env_id)
        defaults = method.defaults(spec, preset)
        for changes in (*situational(asked), _layers_of(asked)):
            defaults = defaults.merged(changes)
        return preset, defaults.merged(self.changes)


def read_config(config: PathLike | None, passed: Iterable[str] = ()) -> dict[str, Any]:
    """A settings file. A run's record is refused if that run had objects that are not `passed`."""
    stored = {} if config is None else read_settings(Path(config))
    for key in stored.keys() - {*_BESIDE_SETTINGS, "methods", "presets"}:
        if hint := suggest(key, _BESIDE_SETTINGS, cutoff=0.75):
            raise UserError(f"there is no setting {key}.{hint}")
    own = stored.get("components")
    if isinstance(own, dict) and (missing := sorted(own.keys() - {"env", *passed})):
        raise UserError(
            f"{config} is from a run with its own {missing[0]}, which is not stored. Pass it "
            "again from Python, or take it out of the file's components"
        )
    return stored


def admit(
    config: PathLike | None,
    stored: Mapping[str, Any],
    given: Mapping[str, Any],
    used: Mapping[str, Any],
    trust: bool,
) -> None:
    """Arguments and a file written by hand are the user's own words. A run's record is not.

    Args:
        stored, given: What the file `config` holds, and the arguments.
        used: What is left of both, once they are layered.
    """
    is_record = not stored.keys().isdisjoint({"format_version", "components", "versions"})
    remember_named(given if is_record else used)
    if is_record and not trust:
        check_trusted(used, config)


def layered(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """Two layers of changes as one, so that settings are checked against final values."""
    changes = dict(lower)
    for key, value in upper.items():
        mergeable = isinstance(value, dict) and isinstance(lower.get(key), dict)
        changes[key] = lower[key] | value if mergeable else value
    if "env_kwargs" in changes:
        changes["env_kwargs"] = merged_arguments(lower.get("env_kwargs"), upper.get("env_kwargs"))
    return changes


def _layers_of(settings: RunSettings) -> dict[str, Any]:
    """The shape of the networks in the snapshot that a run begins from."""
    if not settings.init_from:
        return {}
    stored = read_snapshot(settings.init_from, "policy/").record.settings
    return {
        section: {
            name: stored[section][name]
            for name in names.split()
            if name in stored[section] and hasattr(getattr(settings, section), name)
        }
        for section, names in _LAYERS.items()
        if section in stored and hasattr(settings, section)
    }
