"""Watching a trained policy, in a window or as a video."""

from collections.abc import Mapping, Sequence
from typing import Any

from meta_mb.environments.factory import EnvFactory
from meta_mb.evaluation.runner import Options, PolicyRunner
from meta_mb.evaluation.viewer import Viewer
from meta_mb.policies.trained import TrainedPolicy
from meta_mb.runs.files import PathLike


def play(
    snapshot: PathLike | TrainedPolicy,
    episodes: int = 1,
    *,
    video: PathLike | None = None,
    seed: int = 0,
    horizon: int | None = None,
    env: str | EnvFactory | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    env_instances: int | None = None,
    trust: bool = False,
    stochastic: bool = False,
    adapt_steps: int | None = None,
    adapt_episodes: int | None = None,
    tasks: PathLike | Sequence[Any] | None = None,
    level: str | None = None,
    student: bool = False,
    advice: bool | None = None,
) -> dict[str, Any]:
    """Show episodes in a window, or write them to the file `video`, and give their `returns`.

    A policy that adapts is shown before and after it does, on the first of `tasks` or on a new
    one. The result then also has `returns_before` and the `task`. The other arguments are those
    of `evaluate`. The environment is built with a `render_mode`.
    """
    options = Options(
        episodes, seed, stochastic, adapt_steps, adapt_episodes, False, level, student, advice
    )
    runner = PolicyRunner(snapshot, options, env, env_kwargs, horizon, env_instances, trust)
    with Viewer(runner, video) as viewer:
        return viewer.show(tasks, options.episodes or 1)
