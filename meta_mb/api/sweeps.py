"""Training a grid of runs, each in a process of its own."""

import contextlib
import json
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from meta_mb.api.grids import Point, study
from meta_mb.api.jobs import Job, local_launcher, side_by_side
from meta_mb.api.requests import Request
from meta_mb.api.training import checked_callbacks, resume, train
from meta_mb.core import UserError
from meta_mb.core.children import thread_variables
from meta_mb.core.registry import find_method
from meta_mb.core.remote import Launch
from meta_mb.core.secrets import differing_arguments, expanded
from meta_mb.core.settings import Section, setting
from meta_mb.core.settings.presets import DELETED_PRESETS
from meta_mb.core.settings.schema import dotted
from meta_mb.core.trust import check_trusted
from meta_mb.environments.arguments import merged_arguments
from meta_mb.environments.portable import Portable
from meta_mb.runs.config_files import read_json, read_settings
from meta_mb.runs.files import PathLike, check_output, replacing
from meta_mb.runs.outcome import Outcome, read_outcome, warn_if_cut
from meta_mb.runs.record import RunRecord
from meta_mb.runs.summary import summary_table, write_summary
from meta_mb.trainers.callbacks import Callback, Callbacks
from meta_mb_envs import usable_cores

_PATIENCE = 60  # seconds for a run to save its iteration once stopped, besides those to close


@dataclass(frozen=True)
class _Options(Section):
    jobs: int | None = setting(None, "runs at a time", least=1)
    backend: Literal["local", "ray"] = setting("local", "where they run")
    ray_address: str | None = setting(None, "a Ray cluster's HOST:PORT")


def sweep(
    grid: Mapping[str, Any] | None = None,
    *,
    out: PathLike = "runs/sweep",
    config: PathLike | None = None,
    jobs: int | None = None,
    backend: str = "local",
    ray_address: str | None = None,
    callbacks: Callbacks = (),
    quiet: bool = False,
    trust: bool = False,
    **settings: Any,
) -> list[dict[str, Any]]:
    """Train every combination of a grid's values, and return a row of the summary for each.

    A run that fails stops no other; its row has the `status` "failed" and an `error`. Called again
    with the same `out`, this resumes what is unfinished, and leaves the rest alone.

    Args:
        grid: Lists of values by name: `method`, `env`, `seed`, `preset`, `algo.max_kl` and so on.
        out: The folder that gets the run folders and `summary.csv`.
        config: A YAML or JSON file of settings for all runs, which may also have a `grid`.
        jobs: Runs at a time; by default one for each core, or for each of the cluster's CPUs.
        backend: `local`, or `ray`, whose nodes must all see `out` and the current folder.
        callbacks: As for `train`. Each run's process gets a copy of them.
        trust: Import the modules that someone else's runs name, in `out` or as `config`.
        settings: For all runs, as for `train`, including a single `method` or `env`.
    """
    options = _Options().merged({"jobs": jobs, "backend": backend, "ray_address": ray_address})
    if ray_address and backend != "ray":
        raise UserError("--ray-address needs --backend ray")
    listeners = checked_callbacks(callbacks)
    runs, out = study(grid, config, settings, trust), Path(out)
    if (out / "params.json").exists():
        raise UserError(f"{out} holds a run; give the sweep a folder of its own with --out")
    outcomes = _earlier(runs, out)
    waiting = [point for point in runs if outcomes[point.name] is None]
    for point in waiting:
        if not trust:
            _check_trusted(point.request, out / point.name)
        if not ray_address:  # a cluster's nodes have variables of their own
            expanded(point.request.changes.get("env_kwargs", {}))
    say = (lambda message: None) if quiet else partial(print, flush=True)
    say(f"{len(runs)} runs in {out}, of which {len(waiting)} are still to do")
    with contextlib.closing(_results(waiting, out, options, listeners)) as results:
        for done, (name, outcome) in enumerate(results, start=1):
            outcomes[name] = outcome
            news = f"failed: {outcome}" if isinstance(outcome, str) else "finished"
            say(f"[{done}/{len(waiting)}] {name} {news}")
    rows = [_row(point, out, outcomes[point.name]) for point in runs]
    write_summary(out / "summary.csv", rows)
    say(f"\n{summary_table(rows, [x for x in runs[0].values if x != 'seed'])}\n")
    say(f"Summary: {out / 'summary.csv'}")
    return rows


def _earlier(runs: list[Point], out: Path) -> dict[str, Outcome | str | None]:
    """The outcomes of the runs that are finished, and None for the others."""
    path = out / "sweep.json"  # the settings that were named for each run
    named = read_json(path) if path.exists() else {}
    outcomes: dict[str, Outcome | str | None] = {}
    for point in runs:
        request, folder = point.request, out / point.name
        now = [*dotted(request.changes), *["preset"] * bool(request.preset)]
        has_begun = (folder / "params.json").exists()
        dropped = set(named.get(point.name, ())) - set(now)
        outcomes[point.name] = _finished(request, folder, dropped) if has_begun else None
        named[point.name] = now
    check_output(path, (".json",))
    with replacing(path) as file:
        file.write(json.dumps(named, indent=1).encode())
    return outcomes


def _check_trusted(request: Request, folder: Path) -> None:
    """A run's process has other modules loaded than the user's, so this one decides."""
    if (params := folder / "params.json").exists():
        check_trusted(read_settings(params), params)
    else:
        request.check_inherited()


def _finished(request: Request, folder: Path, dropped: set[str]) -> Outcome | None:
    """How an earlier sweep's run ended, if nothing is left to do. Other settings are refused."""
    record = RunRecord.from_json(read_settings(folder / "params.json"), folder)
    left_open = {"history": None} if record.history_reason else {}
    stored = find_method(request.method).settings().merged(record.settings | left_open)
    asked = stored.merged(request.changes)
    old = dotted(stored.to_json()) | {"preset": record.preset}
    new = dotted(asked.to_json()) | {"preset": request.preset or record.preset}
    if record.preset in DELETED_PRESETS:
        dropped = dropped - {"preset"}
    new |= dict.fromkeys(dropped, "not given")
    names = [x for x in old | new if x.partition(".")[0] not in ("total_steps", "env_kwargs")]
    differences = [
        f"{x} ({new.get(x)} against {old.get(x)})" for x in names if old.get(x) != new.get(x)
    ]
    arguments = request.asked().env_kwargs
    if changed := differing_arguments(arguments, stored.env_kwargs):
        expanded(merged_arguments(stored.env_kwargs, arguments))  # a secret may be all that lacks
    if differences := differences + changed:
        raise UserError(
            f"this sweep and the run in {folder} differ in {', '.join(differences)}; "
            "choose another --out"
        )
    given = dotted(request.changes)
    chosen = [x for x in given if x.endswith(".schedule") and f"{x}_steps" in old.keys() - given]
    for name in chosen:
        if new[name] != "constant" and asked.total_steps != stored.total_steps:
            raise UserError(
                f"the {name} of {folder} spans the budget that it began with, unlike a new run's; "
                f"add --{name}-steps {old[f'{name}_steps']}, or choose another --out"
            )
    outcome = read_outcome(folder)
    if outcome and outcome.stopped and asked.total_steps <= stored.total_steps:
        return outcome
    return outcome if outcome and outcome.n_timesteps >= asked.total_steps else None


def _row(point: Point, out: Path, outcome: Outcome | str | None) -> dict[str, Any]:
    row: dict[str, Any] = point.values | {"status": "failed", "score": None}
    row |= {"n_timesteps": None, "seconds": None, "run": str(out / point.name), "error": outcome}
    if isinstance(outcome, Outcome):
        warn_if_cut(outcome, point.name)
        row |= {"status": "finished", "score": outcome.score, "error": None}
        row |= {"n_timesteps": outcome.n_timesteps, "seconds": round(outcome.seconds, 1)}
    return row


def _results(
    waiting: list[Point], out: Path, options: _Options, callbacks: list[Callback]
) -> Generator[tuple[str, Outcome | str]]:
    """Each run's name with its outcome or its error, as they end."""
    if not waiting:
        return
    jobs = {
        x.name: Job(
            partial(_train, x.request, Portable(x.env), out / x.name, callbacks),
            _PATIENCE + x.request.asked().robot.close_timeout,
        )
        for x in waiting
    }
    with (
        _launcher(options, len(waiting)) as (launch, at_once),
        contextlib.closing(side_by_side(jobs, launch, at_once)) as results,
    ):
        for name, done in results:
            yield name, done.error or done.result or "it was stopped"


@contextlib.contextmanager
def _launcher(options: _Options, runs: int) -> Iterator[tuple[Launch, int]]:
    """What starts a run's process, and how many of them to have at a time."""
    if options.backend == "local":
        jobs = min(runs, options.jobs or usable_cores())
        yield local_launcher(jobs), jobs
        return
    from meta_mb.workers.on_ray import cluster_cpus, connected, launcher

    with connected(options.ray_address):
        launch = partial(launcher(cpus=1), variables=thread_variables(1))
        yield launch, min(runs, options.jobs or cluster_cpus())


def _train(request: Request, env: Any, folder: Path, callbacks: list[Callback]) -> Outcome | None:
    """In a run's process."""
    options: dict[str, Any] = {"callbacks": callbacks, "quiet": True, "trust": True}
    if (folder / "params.json").exists():
        options |= {"env": None if isinstance(env, str) else env}
        options |= {"env_kwargs": request.changes.get("env_kwargs")}
        resume(folder, request.changes.get("total_steps"), **options)
    else:
        train(request.method, env, out=folder, preset=request.preset, **options, **request.changes)
    return read_outcome(folder)
