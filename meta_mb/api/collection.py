"""Writing a trained policy's episodes to a file."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from meta_mb.core import UserError
from meta_mb.core.arrays import repeat
from meta_mb.core.imports import import_extra
from meta_mb.core.trajectories import RecordedSteps, Steps
from meta_mb.datasets.dataset import Dataset, about_spaces, write_own
from meta_mb.datasets.minari_files import write_minari
from meta_mb.environments.factory import EnvFactory
from meta_mb.environments.shortened import Shortened
from meta_mb.evaluation.runner import Options, PolicyRunner, warn_of_cut
from meta_mb.policies.trained import TrainedPolicy
from meta_mb.runs.episodes import joined
from meta_mb.runs.files import PathLike, check_output
from meta_mb.samplers.sampler import Sampler

_EPISODES_AT_ONCE = 20


def collect(
    snapshot: PathLike | TrainedPolicy,
    out: PathLike,
    episodes: int = 10,
    *,
    seed: int = 0,
    horizon: int | None = None,
    env: str | EnvFactory | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    env_instances: int | None = None,
    trust: bool = False,
    stochastic: bool = False,
    format: str = "npz",
) -> dict[str, Any]:
    """Write episodes to the new `.npz` file `out`, and give their `returns` and `steps`.

    With the `format` `minari`, `out` is a new folder, which is named as the data set's id.

    If the environment fails or the user interrupts, every good step is still written. An episode
    that a fault cut short is kept too, but has no return, and another takes its place. The other
    arguments are those of `evaluate`.
    """
    options, path = Options(episodes, seed, stochastic), Path(out)
    runner = PolicyRunner(snapshot, options, env, env_kwargs, horizon, env_instances, trust)
    if format not in ("npz", "minari"):
        raise UserError(f"format must be npz or minari, not {format!r}")
    if format == "minari" and not re.fullmatch(r"[-\w]+-v\d+", path.name):
        raise UserError(f"a Minari data set's folder is named like hopper-v0, unlike {path.name}")
    if format == "minari":
        import_extra("minari", "data")
    check_output(path, (".npz",) if format == "npz" else ("",))
    if path.exists():
        raise UserError(f"{path} exists already; choose another name")
    if runner.contents.wrapper:
        method = runner.trained.record.method
        raise UserError(
            f"a policy of {method} acts on more than observations, so it cannot collect"
        )
    parts: list[Steps] = []
    returns: list[float] = []

    def keep(recorded: RecordedSteps) -> None:
        if recorded.is_whole:
            parts.append(recorded.steps)

    try:
        with runner.open() as environment:
            tasks = runner.tasks(environment, None, 1)
            limited = Shortened(environment, runner.limits(environment)[0])
            sampler = Sampler(limited, runner.trained.policy)
            params = repeat(runner.trained.params, 1)
            environment.recorder.sink = keep
            at_once = environment.max_instances or _EPISODES_AT_ONCE
            while count := min(at_once, (options.episodes or 1) - len(returns)):
                batch = sampler.sample(
                    params, tasks or 1, count, runner.rng, not options.stochastic
                )
                returns += batch.episode_returns()[batch.complete()].tolist()
            warn_of_cut(limited.cut_at)
    finally:
        if parts and format == "minari":
            write_minari(path, joined(parts), environment.first)
        elif parts:
            write_own(path, Dataset(joined(parts), about_spaces(environment.spec)))
    return {"returns": returns, "steps": sum(len(part["rewards"]) for part in parts)}
