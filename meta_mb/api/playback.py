"""Watching a trained policy, in a window or as a video."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym

from meta_mb.api.evaluation import adapt_to_first
from meta_mb.api.screens import VIDEO_FORMATS, film, pacer
from meta_mb.api.tryout import Options, Tryout
from meta_mb.core import UserError
from meta_mb.environments import EnvFactory, Environment
from meta_mb.environments.rendering import has_display, make_shown
from meta_mb.policies.trained import TrainedPolicy
from meta_mb.runs.files import PathLike, check_output


def play(
    snapshot: PathLike | TrainedPolicy,
    episodes: int = 1,
    *,
    video: PathLike | None = None,
    seed: int = 0,
    horizon: int | None = None,
    env: str | EnvFactory | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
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
    tryout = Tryout(snapshot, options, env, env_kwargs, horizon)
    if video is not None:
        check_output(Path(video), VIDEO_FORMATS)
    elif not has_display():
        raise UserError("there is no display for a window; name a video file instead")
    result: dict[str, Any] = {}
    scenes = {"returns": ("", tryout.trained)}
    if tryout.steps:
        adapted = adapt_to_first(tryout, tasks)
        result["task"] = task = (adapted.adapted or {})["task"]
        tasks = None if task is None else [task]
        scenes = {
            "returns_before": ("before adapting", tryout.trained),
            "returns": ("after adapting", adapted),
        }
    mode = "human" if video is None else "rgb_array"
    with contextlib.ExitStack() as stack:
        shown = make_shown(tryout.source, tryout.settings.env_kwargs, mode)
        watched = _Watched(shown)
        environment = stack.enter_context(
            Environment(lambda: watched, {}, tryout.settings.horizon, 1)
        )
        chosen = tryout.tasks(environment, tasks, 1)
        rate = shown.metadata.get("render_fps") or 30
        screen = (
            pacer(rate) if video is None else stack.enter_context(film(shown, Path(video), rate))
        )
        for key, (caption, policy) in scenes.items():
            watched.on_step = partial(screen, caption)
            played = tryout.plain_test(environment).run(
                policy.params,
                chosen and chosen[:1],
                0,
                options.episodes or 1,
                tryout.rng,
                not options.stochastic,
            )
            result[key] = played.returns.ravel().tolist()
    return result


class _Watched(gym.Wrapper[Any, Any, Any, Any]):
    on_step: Callable[[], None]

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.on_step()
        return result
