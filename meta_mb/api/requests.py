"""From what the user asked for to a run's settings: the preset, then a file, then arguments."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from meta_mb.core import METHODS, UserError
from meta_mb.core.errors import suggest
from meta_mb.core.registry import find_method
from meta_mb.core.settings import EnsembleRunSettings, ReplayRunSettings, RunSettings
from meta_mb.core.settings.presets import DELETED_PRESETS
from meta_mb.core.settings.schema import nested
from meta_mb.core.trust import check_trusted, remember_named
from meta_mb.environments import games
from meta_mb.environments.arguments import merged_arguments
from meta_mb.environments.environment import Environment
from meta_mb.runs import read_snapshot
from meta_mb.runs.config_files import read_settings
from meta_mb.runs.files import PathLike
from meta_mb.runs.record import settings_of
from meta_mb.trainers.resolution import inherited_architecture, resolved

_BESIDE_SETTINGS = ("method", "preset", "grid")


@dataclass(frozen=True)
class Request:
    """A method, the preset if one was named, and the user's changes to it.

    The method is empty while it is still to be chosen from the environment.
    """

    method: str
    preset: str | None
    changes: dict[str, Any]

    @classmethod
    def of(
        cls,
        method: str | None,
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
        named, method = method, stored.get("method", "") if method is None else method
        if stored.get("method", method) != method:
            raise UserError(f"{config} holds settings for {stored['method']}, not for {method}")
        lower = nested(settings_of(stored))
        if "format_version" in stored and isinstance(env, str) and env != stored.get("env"):
            # A run's record holds its environment's time limit and arguments, which suit no other.
            lower |= {"horizon": None, "env_kwargs": {}, "randomize": {}, "step_limits": {}}
        given = nested(settings)
        if "format_version" in stored and "horizon" in given:
            lower.pop("step_limits", None)
        for name, section in given.items() if "format_version" in stored else ():
            if isinstance(section, dict) and "schedule" in section:  # a new one has its own length
                lower.get(name, {}).pop("schedule_steps", None)
        changes = layered(lower, given)
        used = changes | {"method": method} | ({} if env is None else {"env": env})
        admit(config, stored, given | {"method": named, "env": env}, used, trust)
        return cls(method, preset or stored.get("preset"), changes)

    def for_game(self, env: object) -> Self:
        """An Atari game gets its preset before it is built, since that names its wrappers."""
        if not games.is_atari(env) or self.changes.get("preprocessing") == "none":
            return self
        own = find_method(self.method).presets.get("atari") if self.method else None
        wrappers = {"preprocessing": (own or {}).get("preprocessing", "atari")}
        preset = self.preset or ("atari" if own else None)
        return replace(self, preset=preset, changes=wrappers | self.changes)

    def carrying_on(self, has_env: bool, trust: bool) -> Self:
        """A run that begins from an offline one keeps its data and, given an env, goes online.

        Any run keeps the bounds and the prior of the one that it begins from.
        """
        if not (path := self.changes.get("init_from")):
            return self
        source = read_snapshot(path, "policy/").record.settings
        changes = {
            name: source[name] for name in ("action_low", "action_high", "prior") if source[name]
        }
        changes |= {"prior_bound": source["prior_bound"]} if source["prior"] else {}
        changes |= {"offline": False} if has_env else {}
        kinds = EnsembleRunSettings, ReplayRunSettings
        if source["offline"] and (
            not self.method or issubclass(find_method(self.method).settings, kinds)
        ):
            changes["data"] = source["data"]
        if not trust and "prior" not in self.changes:
            check_trusted({"prior": source["prior"]}, path)
        return replace(self, changes=changes | self.changes)

    def with_absolute_data(self) -> Self:
        """A later run may carry an offline one on from another folder."""
        if not ((asked := self.asked()).offline and asked.data):
            return self
        return replace(self, changes=self.changes | {"data": str(Path(asked.data).absolute())})

    def check_inherited(self) -> None:
        """Refuse what the snapshot `init_from` would add to the settings, unless it is trusted."""
        check_trusted(inherited_architecture(asked := self.asked()), asked.init_from)

    def asked(self) -> RunSettings:
        """The settings, as far as they are known before the environment is built."""
        if not self.method:
            common = {field.name for field in fields(RunSettings)}
            plain = RunSettings().merged({k: x for k, x in self.changes.items() if k in common})
            if plain.offline:
                raise UserError(f"name a method that learns offline: {_offline_methods()}")
            return plain
        method = find_method(self.method)
        settings = method.preset(self.preset or "default").merged(self.changes)
        if settings.offline and not method.offline:
            raise UserError(f"{self.method} cannot learn offline; use {_offline_methods()}")
        if settings.offline and settings.executor != "inline":
            raise UserError(
                "an offline run gathers no data, so it runs inline; leave out --executor"
            )
        if settings.executor not in method.executors:
            raise UserError(
                f"{self.method} runs only with the executors {', '.join(method.executors)}"
            )
        return settings

    def using_rules(self, rules: Collection[str]) -> Self:
        """With passed functions in place of those that the method would learn by default."""
        if not rules:
            return self
        if not isinstance(asked := self.asked(), EnsembleRunSettings):
            raise UserError(
                f"{self.method} has no model, so it takes no {' or '.join(rules)} function"
            )
        used = {name: "auto" for name in rules if getattr(asked.model, name) == "learned"}
        return replace(self, changes=layered({"model": used}, self.changes))

    def resolved(self, env: Environment) -> tuple[str, RunSettings]:
        """The preset for this environment, and the settings."""
        method, described = find_method(self.method), env.settings()
        preset = self.preset or method.suited_preset(env.spec, described["env"])
        settings = method.preset(preset)
        if env.spec.images and preset in ("paper", "atari"):  # they outrank the defaults for images
            settings = settings.merged(method.presets[preset])
        return preset, resolved(settings.merged(self.changes).merged(described), env, {})


def _offline_methods() -> str:
    return ", ".join(name for name, method in METHODS.loadable() if method.offline)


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
    if "format_version" in stored and stored.get("preset") in DELETED_PRESETS:
        del stored["preset"]  # a record holds every setting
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
        mergeable &= key != "randomize"
        changes[key] = lower[key] | value if mergeable else value
    if "env_kwargs" in changes:
        changes["env_kwargs"] = merged_arguments(lower.get("env_kwargs"), upper.get("env_kwargs"))
    return changes
