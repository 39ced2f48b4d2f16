"""Scoring many runs side by side, and keeping each result beside its run."""

import contextlib
import inspect
from collections.abc import Generator, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym

from meta_mb.api.evaluation import evaluate
from meta_mb.api.jobs import Done, Job, attempt, local_launcher, side_by_side
from meta_mb.core import UserError
from meta_mb.core.arrays import as_json
from meta_mb.core.errors import suggest
from meta_mb.core.settings import RobotSettings, RunSettings, Section, setting
from meta_mb.core.trust import remember_named, untrusted
from meta_mb.environments.arguments import parsed_arguments
from meta_mb.environments.portable import Portable
from meta_mb.environments.simulators import is_known_simulator
from meta_mb.evaluation.runner import Options
from meta_mb.runs import read_snapshot
from meta_mb.runs.config_files import read_json
from meta_mb.runs.evaluations import default_name, evaluation_file, write_evaluation
from meta_mb.runs.files import PathLike
from meta_mb.runs.record import component_names
from meta_mb.runs.results import paths_of
from meta_mb.runs.snapshots import BEST, LATEST
from meta_mb_envs import usable_cores

_FOR_ONE_RUN = ("snapshot", "save_adapted", "video", "on_score")


@dataclass(frozen=True)
class _Options(Section):
    jobs: int | None = setting(None, "runs at a time", least=1)


def evaluate_runs(
    *runs: PathLike | Iterable[PathLike],
    name: str | None = None,
    jobs: int | None = None,
    best: bool = False,
    quiet: bool = False,
    **options: Any,
) -> list[dict[str, Any]]:
    """Score the newest snapshot of each run, and store that as its `evaluations/NAME.json`.

    Returns what `evaluate` gives for each, with its `run`. One that fails stops no other, and has
    an `error` instead. `table` and `plot` read the stored results, given `evaluation=NAME`.

    Args:
        runs: Run folders, or folders with such below them.
        name: By default `default`; `robustness` with `randomize`; `task-change` with `change_at`.
        jobs: Runs at a time; by default one for each core. Runs that may share a robot take turns.
        best: Score each run's `best.npz` instead.
        options: For all runs, as for `evaluate`.
    """
    folders, options = run_folders(*runs), _checked(options)
    options |= {"best": True} if best else {}
    files = {
        str(x): evaluation_file(x, default_name(options) if name is None else name) for x in folders
    }
    at_once = min(len(folders), _Options().merged({"jobs": jobs}).jobs or usable_cores())
    remember_named({x: options.get(x) for x in ("env", "env_kwargs", "level", "randomize")})
    outcomes = {}
    with contextlib.closing(_results(files, options, at_once)) as results:
        for number, (run, done) in enumerate(results, start=1):
            outcomes[run] = {"error": done.error} if done.error else done.result
            news = f"failed: {done.error}" if done.error else f"{done.result['mean_return']:.4g}"
            if not quiet:
                print(f"[{number}/{len(files)}] {run} {news}", flush=True)
    return [{"run": run, **outcomes[run]} for run in files]


def run_folders(*runs: PathLike | Iterable[PathLike]) -> list[Path]:
    """Those of ours that the paths are, or have below them."""
    found: dict[Path, Path] = {}
    for path in (x for each in runs for x in paths_of(each)):
        if not path.exists():
            raise UserError(f"there is no file or folder {path}")
        if path.is_file():
            raise UserError(f"{path} is a file; to take several runs, name their folders")
        below = [x.parent for x in sorted(path.rglob("params.json"))]
        if not (ours := [x for x in below if (x / LATEST.parent).is_dir()]):
            raise UserError(f"{path} is not a run folder, and has none with a snapshot below it")
        found |= {x.resolve(): x for x in ours}
    if not found:
        raise UserError("name at least one run")
    return [*found.values()]


def _checked(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are not defaults, as plain values. A mistake shows before any run is opened."""
    known = inspect.signature(evaluate).parameters
    for name in options:
        if name not in known:
            raise UserError(f"there is no option {name}.{suggest(name, known)}")
        if name in _FOR_ONE_RUN:
            raise UserError(f"{name} is for one run at a time, which is not stored under a name")
    plain = dict(options)
    for kind in (RunSettings(), Options()):
        own = {k: x for k, x in plain.items() if k in vars(kind) and k not in ("env", "env_kwargs")}
        own = {name: x for name, x in own.items() if x is not None}
        plain |= {name: getattr(kind.merged(own), name) for name in own}
    plain["env_kwargs"] = parsed_arguments(plain.get("env_kwargs")) or None
    if (tasks := plain.get("tasks")) is not None:
        plain["tasks"] = read_json(Path(tasks)) if isinstance(tasks, str | Path) else as_json(tasks)
    return {name: x for name, x in plain.items() if x != known[name].default}


def _results(
    files: Mapping[str, Path], options: dict[str, Any], at_once: int
) -> Generator[tuple[str, Done]]:
    """Simulators are scored in other processes. All else takes turns here, as `evaluate` would."""
    envs = {run: _simulator(Path(run), options) for run in files} if at_once > 1 else {}
    jobs = {
        run: Job(
            partial(_score, run, files[run], options | {"trust": True}, Portable(env)),
            RobotSettings().close_timeout,
        )
        for run, env in envs.items()
        if env
    }
    if jobs:
        yield from side_by_side(jobs, local_launcher(at_once), at_once)
    for run in [x for x in files if x not in jobs]:
        yield run, attempt(partial(_score, run, files[run], options))


def _simulator(run: Path, options: Mapping[str, Any]) -> Any:
    """The environment to score on, if it may have any number of copies, and all is trusted."""
    try:
        snapshot = read_snapshot(run, "policy/")
    except UserError:
        return None
    stored = {"method": snapshot.record.method, **snapshot.record.settings}
    if not options.get("trust") and untrusted(stored | {"contents": snapshot.contents.to_json()}):
        return None
    env, is_own = (
        options.get("env", stored["env"]),
        options.keys().isdisjoint({"env", "env_kwargs"}),
    )
    if stored["env_instances"] or "env_instances" in options or not isinstance(env, str):
        return None
    is_registered = ":" in env or env in gym.registry
    return env if is_known_simulator(env) or (is_own and is_registered) else None


def _score(run: str, file: Path, options: dict[str, Any], registered: Any = None) -> dict[str, Any]:
    """`registered` is the environment's id, which brings its registration to another process."""
    asked, options = options, dict(options)
    snapshot = Path(run, LATEST.with_name(BEST)) if options.pop("best", False) else Path(run)
    if not snapshot.exists():
        raise UserError(f"it has no {BEST}; training keeps one with --snapshots.mode best")
    steps = read_snapshot(run, "policy/").counters["n_timesteps"]
    _store(file, result := evaluate(snapshot, **options), asked, steps)
    return result


def store_result(run: Path, result: Mapping[str, Any], options: Mapping[str, Any]) -> str:
    """Keep what `evaluate` gave for a run's newest snapshot, and give the evaluation's name."""
    options, steps = _checked(options), read_snapshot(run, "policy/").counters["n_timesteps"]
    _store(evaluation_file(run, name := default_name(options)), result, options, steps)
    return name


def _store(file: Path, result: Mapping[str, Any], options: Mapping[str, Any], steps: int) -> None:
    shown = dict(options)
    if callable(shown.get("env")):
        shown |= component_names(env=shown["env"])
    incidental = ("trust", "env_instances")
    write_evaluation(file, result, {k: x for k, x in shown.items() if k not in incidental}, steps)
