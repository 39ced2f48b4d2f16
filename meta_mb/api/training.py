"""Starting and resuming runs."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from meta_mb.core import Method, UserError
from meta_mb.core.registry import find_method, import_object
from meta_mb.core.settings import RunSettings
from meta_mb.core.settings.presets import situational, suited_preset
from meta_mb.core.spec import TransitionFunction, passed_rules
from meta_mb.environments import EnvFactory, Environment
from meta_mb.runs import RunFolder, RunRecord, read_snapshot
from meta_mb.runs.files import PathLike, read_json
from meta_mb.runs.record import component_names, settings_of
from meta_mb.runs.signals import StopRequest
from meta_mb.workers import Crew

_RULES = ("reward", "terminated")
# The settings that give stored weights their meaning.
_LAYERS = {
    "policy": ("hidden_sizes", "activation", "cell", "cell_size", "std", "std_transform", "squash"),
    "model": (
        "members",
        "hidden_sizes",
        "activation",
        "probabilistic",
        "cell",
        "cell_size",
        "reward",
        "terminated",
    ),
}


def train(
    method: str,
    env: str | EnvFactory | None = None,
    *,
    out: PathLike | None = None,
    preset: str | None = None,
    config: PathLike | None = None,
    reward: TransitionFunction | None = None,
    terminated: TransitionFunction | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Path:
    """Train a method on an environment, and return the run folder.

    Args:
        method: A name from `meta-mb list`, or your own `Method` as `module:name`.
        env: A Gymnasium id, `module:id`, or a function that returns a new environment.
        out: The run folder; by default a new one under `runs/`.
        preset: The named settings to start from; by default those that suit the environment.
        config: A JSON file of settings, such as a run's `params.json`, laid over the preset.
        reward, terminated: For a model, functions `(obs, action, next_obs, xp)` in place of the
            environment's own.
        quiet: Print nothing.
        settings: Laid over both, nested as in `params.json`: `policy={"hidden_sizes": [32]}`.
    """
    found = find_method(method)
    from_file = {} if config is None else _read_config(Path(config), method, env)
    found.preset(preset or "default")
    # The preset depends on the environment. Mistakes show here, before that is built.
    asked = _layered(found.settings(), from_file, settings)
    if (source := asked.env if env is None else env) is None:
        raise UserError("name an environment with --env; `meta-mb list` shows ours")
    if asked.data and not Path(asked.data).exists():
        raise UserError(f"cannot read {asked.data}: there is no such file or folder")
    if (rules := passed_rules(reward, terminated)) and not hasattr(asked, "model"):
        raise UserError(f"{method} has no model, so it takes no {' or '.join(rules)} function")
    with _opened(source, asked, rules) as (environment, crew):
        preset = preset or suited_preset(found.presets, environment.spec)
        defaults = found.defaults(environment.spec, preset)
        for changes in (*situational(asked), _layers_of(asked)):
            defaults = defaults.merged(changes)
        resolved = _layered(defaults, from_file, settings).merged(environment.settings())
        record = RunRecord(
            method, resolved.to_json(), component_names(env=environment.factory, **rules), preset
        )
        with RunFolder.create(out, record) as folder:
            return _run(found, environment, resolved, folder, quiet, crew)


def resume(
    run: PathLike,
    total_steps: int | None = None,
    *,
    env: EnvFactory | None = None,
    reward: TransitionFunction | None = None,
    terminated: TransitionFunction | None = None,
    quiet: bool = False,
) -> Path:
    """Go on with a run from its newest snapshot, and return its folder.

    Args:
        total_steps: A new total of real steps.
        env: The function that builds the environment, if the run was given one.
        reward, terminated: Likewise.
    """
    with RunFolder.open(run) as folder:
        record, rules = folder.record, passed_rules(reward, terminated)
        for role in _RULES:
            if role in record.components and role not in rules:
                raise UserError(
                    f"the run was given the function {record.components[role]}, which is not "
                    f"stored. Pass it again from Python, as {role}=..."
                )
            if role in rules and role not in record.components:
                raise UserError(f"the run began without a {role} function; leave it out")
        if own := {k: x for k, x in record.components.items() if k not in ("env", *_RULES)}:
            raise UserError(
                f"the run was built by hand, with {', '.join(f'{r}={n}' for r, n in own.items())}. "
                "Build its trainer again and call trainer.resume(folder)."
            )
        found = find_method(record.method)
        settings = found.settings().merged(record.settings)
        if total_steps is not None:
            settings = settings.merged({"total_steps": total_steps})
        with _opened(env or environment_of(record), settings, rules) as (environment, crew):
            if total_steps is not None:
                folder.write_record(dataclasses.replace(record, settings=settings.to_json()))
            return _run(found, environment, settings, folder, quiet, crew)


def environment_of(record: RunRecord) -> str:
    """The id of a run's environment."""
    if record.settings["env"] is None:
        raise UserError(
            f"the run's environment came from the function {record.components.get('env')}, "
            "which is not stored. Pass it again from Python, as env=..."
        )
    return record.settings["env"]


@contextlib.contextmanager
def _opened(
    source: str | EnvFactory, settings: RunSettings, rules: dict[str, Any]
) -> Iterator[tuple[Environment, Crew | None]]:
    """The environment, here or in the first of a crew of workers."""
    crew = None if settings.executor == "inline" else Crew(source, settings)
    environment = crew.env if crew else Environment.of(source, settings)
    with crew or environment:
        environment.spec = dataclasses.replace(environment.spec, **rules)
        yield environment, crew


def _layers_of(settings: RunSettings) -> dict[str, Any]:
    """The shape of the networks in the snapshot that a run begins from."""
    stored = (
        read_snapshot(settings.init_from, "policy/").record.settings if settings.init_from else {}
    )
    return {
        section: {name: stored[section][name] for name in names}
        for section, names in _LAYERS.items()
        if section in stored and hasattr(settings, section)
    }


def _run(
    method: Method,
    env: Environment,
    settings: RunSettings,
    folder: RunFolder,
    quiet: bool,
    crew: Crew | None,
) -> Path:
    # TensorFlow loads here, when the run is already on disk and can be resumed.
    with StopRequest(folder.path) as stop:
        if crew:
            crew.end_after(lambda: stop.pending)
        return import_object(method.trainer)(env, settings).run(folder, stop, quiet, crew)


def _read_config(path: Path, method: str, env: object) -> dict[str, Any]:
    data = read_json(path)
    if data.get("method", method) != method:
        raise UserError(f"{path} holds settings for {data['method']}, not for {method}")
    settings = settings_of(data)
    if "format_version" in data and isinstance(env, str) and env != data.get("env"):
        # A run's record holds its environment's time limit and arguments, which suit no other.
        return settings | {"horizon": None, "env_kwargs": {}}
    return settings


def _layered(base: RunSettings, lower: dict[str, Any], upper: dict[str, Any]) -> RunSettings:
    """Apply two layers of changes at once, so that settings are checked against final values."""
    changes = dict(lower)
    for key, value in upper.items():
        is_section = key != "env_kwargs" and isinstance(value, dict)
        mergeable = is_section and isinstance(lower.get(key), dict)
        changes[key] = lower[key] | value if mergeable else value
    return base.merged(changes)
