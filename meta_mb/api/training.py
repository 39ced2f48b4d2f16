"""Starting and resuming runs."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from meta_mb.api.env_arguments import merged_arguments, parsed_arguments
from meta_mb.api.requests import Request
from meta_mb.core import UserError
from meta_mb.core.registry import find_method, import_object
from meta_mb.core.secrets import differing_arguments, expanded
from meta_mb.core.settings import RunSettings
from meta_mb.core.settings.footprint import check_memory
from meta_mb.core.spec import TransitionFunction, passed_rules
from meta_mb.core.trust import check_trusted, remember_named
from meta_mb.environments import EnvFactory, Environment
from meta_mb.runs import RunFolder, RunRecord
from meta_mb.runs.files import PathLike
from meta_mb.runs.fingerprints import fingerprints
from meta_mb.runs.record import component_names
from meta_mb.runs.signals import StopRequest
from meta_mb.runs.text_log import logging_warnings
from meta_mb.workers import Crew

if TYPE_CHECKING:
    from meta_mb.trainers.callbacks import Callback

_RULES = ("reward", "terminated")


@logging_warnings()
def train(
    method: str,
    env: str | EnvFactory | None = None,
    *,
    out: PathLike | None = None,
    preset: str | None = None,
    config: PathLike | None = None,
    reward: TransitionFunction | None = None,
    terminated: TransitionFunction | None = None,
    callbacks: Callback | Iterable[Callback] = (),
    quiet: bool = False,
    trust: bool = False,
    **settings: Any,
) -> Path:
    """Train a method on an environment, and return the run folder.

    Args:
        method: A name from `meta-mb list`, or your own `Method` as `module:name`.
        env: A Gymnasium id, `module:id`, or a function that returns a new environment.
        out: The run folder; by default a new one under `runs/`.
        preset: The named settings to start from; by default those that suit the environment.
        config: A YAML or JSON settings file, such as a run's `params.json`, laid over the preset.
        reward, terminated: For a model, functions `(obs, action, next_obs, xp)` in place of the
            environment's own.
        callbacks: Each gets a `Progress` after every iteration, to log more or stop early.
        quiet: Print nothing.
        trust: Import the modules that someone else's `params.json` or `init_from` names.
        settings: Laid over both, nested as in `params.json`: `policy={"hidden_sizes": [32]}`.
    """
    rules, listeners = passed_rules(reward, terminated), _checked(callbacks)
    request = Request.of(method, env, preset, config, settings, rules, trust)
    asked = request.asked()  # mistakes show here, before the environment is built
    if (source := asked.env if env is None else env) is None:
        raise UserError("name an environment with --env; `meta-mb list` shows ours")
    for name in asked.input_files():
        if not Path(name).exists():
            raise UserError(f"cannot read {name}: there is no such file or folder")
    if rules and not hasattr(asked, "model"):
        raise UserError(f"{method} has no model, so it takes no {' or '.join(rules)} function")
    if not trust:
        request.check_inherited()
    hashes = fingerprints(env=None if isinstance(source, str) else source, **rules)
    with _opened(source, asked, rules) as (environment, crew):
        described = environment.settings()
        preset, resolved = request.resolved(environment.spec, described["env"])
        resolved = resolved.merged(described)
        check_memory(resolved, environment.spec)
        components = component_names(env=environment.factory, **rules)
        record = RunRecord(method, resolved.to_json(), components, preset, hashes)
        remember_named(record.settings)
        with RunFolder.create(out, record) as folder:
            return _run(environment, resolved, folder, quiet, crew, listeners)


@logging_warnings()
def resume(
    run: PathLike,
    total_steps: int | None = None,
    *,
    env: EnvFactory | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    reward: TransitionFunction | None = None,
    terminated: TransitionFunction | None = None,
    callbacks: Callback | Iterable[Callback] = (),
    quiet: bool = False,
    trust: bool = False,
) -> Path:
    """Go on with a run from its newest snapshot, and return its folder.

    Args:
        total_steps: A new total of real steps.
        env: The function that builds the environment, if the run was given one.
        reward, terminated: Likewise.
        env_kwargs: The secrets among its arguments, which are not stored. No other may change.
        callbacks: As for `train`. They are not stored either.
        trust: Import the modules that someone else's run names.
    """
    listeners, given = _checked(callbacks), parsed_arguments(env_kwargs)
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
        stored = parsed_arguments(record.settings.get("env_kwargs"))
        changes: dict[str, Any] = {"env_kwargs": merged_arguments(stored, given)}
        if differences := differing_arguments(changes["env_kwargs"], stored):
            raise UserError(
                f"the arguments and the run differ in {', '.join(differences)}. A run keeps its "
                "settings; give only its secrets again, or start a new run."
            )
        remember_named({"env": env, "env_kwargs": given})
        if not trust:
            check_trusted(record.settings | changes | {"method": record.method}, folder.params)
        if total_steps is not None:
            changes["total_steps"] = total_steps
        settings = find_method(record.method).settings().merged(record.settings | changes)
        with _opened(env or environment_of(record), settings, rules) as (environment, crew):
            if total_steps is not None or given:
                folder.write_record(dataclasses.replace(record, settings=settings.to_json()))
            return _run(environment, settings, folder, quiet, crew, listeners)


def environment_of(record: RunRecord) -> str:
    """The id of a run's environment."""
    if record.settings["env"] is None:
        raise UserError(
            f"the run's environment came from the function {record.components.get('env')}, "
            "which is not stored. Pass it again from Python, as env=..."
        )
    return record.settings["env"]


def _checked(callbacks: Callback | Iterable[Callback]) -> list[Callback]:
    listed = list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]
    if not all(map(callable, listed)):
        raise UserError("callbacks must be functions, which each take a meta_mb.Progress")
    return listed


@contextlib.contextmanager
def _opened(
    source: str | EnvFactory, settings: RunSettings, rules: dict[str, Any]
) -> Iterator[tuple[Environment, Crew | None]]:
    """The environment, here or in the first of a crew of workers."""
    if not settings.ray_address:  # a cluster's nodes have variables of their own
        expanded(settings.env_kwargs)  # says what is missing, and learns what never to show
    crew = None if settings.executor == "inline" else Crew(source, settings)
    environment = crew.env if crew else Environment.of(source, settings)
    with crew or environment:
        environment.spec = dataclasses.replace(environment.spec, **rules)
        yield environment, crew


def _run(
    env: Environment,
    settings: RunSettings,
    folder: RunFolder,
    quiet: bool,
    crew: Crew | None,
    callbacks: Sequence[Callback],
) -> Path:
    # TensorFlow loads here, when the run is already on disk and can be resumed.
    with StopRequest(folder.path) as stop:
        if crew:
            crew.end_after(lambda: stop.pending)
        trainer = import_object(find_method(folder.record.method).trainer)(env, settings)
        return trainer.run(folder, stop, quiet, crew, callbacks)
