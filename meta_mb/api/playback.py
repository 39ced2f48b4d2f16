"""Watching a trained policy, in a window or as a video."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import imageio.v2 as imageio
import numpy as np

from meta_mb.api.evaluation import Trial, as_trained, environment_settings, run_episodes
from meta_mb.api.loading import TrainedPolicy
from meta_mb.core import RunError, UserError
from meta_mb.core.errors import describe
from meta_mb.environments import EnvFactory, Environment
from meta_mb.environments.making import make_env
from meta_mb.environments.rendering import frame_source, has_display
from meta_mb.runs.files import PathLike, check_output, writing

VIDEO_FORMATS = (".mp4", ".gif")
_MOST_FRAMES_A_SECOND = 50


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
) -> list[float]:
    """Show episodes in a window, or write them to the file `video`. Returns their returns.

    The other arguments are those of `evaluate`. The environment is built with a `render_mode`.
    """
    trial, trained = Trial(episodes, seed, stochastic), as_trained(snapshot)
    source, settings = environment_settings(trained, env, env_kwargs, horizon)
    if video is not None:
        check_output(Path(video), VIDEO_FORMATS)
    elif not has_display():
        raise UserError("there is no display for a window; name a video file instead")
    mode = "human" if video is None else "rgb_array"
    with contextlib.ExitStack() as stack:
        shown = make_env(source, {**settings.env_kwargs, "render_mode": mode})
        watched = _Watched(shown)
        environment = stack.enter_context(Environment(lambda: watched, {}, settings.horizon, 1))
        rate = shown.metadata.get("render_fps") or 30
        watched.on_step = (
            _pacer(rate) if video is None else stack.enter_context(_film(shown, Path(video), rate))
        )
        return run_episodes(trained, environment, trial, trial.episodes or 1)


class _Watched(gym.Wrapper[Any, Any, Any, Any]):
    on_step: Callable[[], None]

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.on_step()
        return result


def _pacer(rate: float) -> Callable[[], None]:
    """Waits, so that steps follow each other no faster than in real time."""
    due = time.monotonic()

    def wait() -> None:
        nonlocal due
        time.sleep(max(0.0, due - time.monotonic()))
        due = time.monotonic() + 1 / rate

    return wait


@contextlib.contextmanager
def _film(env: gym.Env[Any, Any], path: Path, rate: float) -> Iterator[Callable[[], None]]:
    """Gives a function that adds the current frame. The file appears only once it is whole."""
    draw, stride, steps = frame_source(env), int(np.ceil(rate / _MOST_FRAMES_A_SECOND)), 0
    partial = path.with_name(f".{path.stem}.partial{path.suffix.lower()}")
    options: dict[str, Any] = {
        "fps": rate / stride,
        "macro_block_size": 2,
        "ffmpeg_log_level": "error",
    }
    if partial.suffix == ".gif":
        options = {"duration": 1000 * stride / rate, "loop": 0}

    def add_frame() -> None:
        nonlocal steps
        if steps % stride == 0:
            try:
                writer.append_data(draw())
            except Exception as error:
                raise RunError(f"cannot make the video {path}: {describe(error)}") from error
        steps += 1

    try:
        with writing(path):
            partial.touch()
            with imageio.get_writer(partial, **options) as writer:
                yield add_frame
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
