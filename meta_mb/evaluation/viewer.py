"""Showing a policy's episodes, in a window or as a video."""

import contextlib
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from meta_mb.core import UserError
from meta_mb.core.seeds import stream
from meta_mb.core.trajectories import BatchStep
from meta_mb.environments.batches import EnvBatch
from meta_mb.environments.environment import Environment
from meta_mb.environments.factory import like_factory
from meta_mb.environments.rendering import frame_rate, frame_source, has_display, make_shown
from meta_mb.evaluation.runner import PolicyRunner, warn_of_cut
from meta_mb.evaluation.screens import VIDEO_FORMATS, film, pacer
from meta_mb.runs.files import PathLike, check_output


class Viewer(contextlib.ExitStack):
    """Owns the copy that is shown. If there may be only one, the runner shares it."""

    def __init__(self, runner: PolicyRunner, video: PathLike | None) -> None:
        super().__init__()
        self._runner, self._video = runner, video
        if video is not None:
            check_output(Path(video), VIDEO_FORMATS)
        elif not has_display():
            raise UserError("there is no display for a window; name a video file instead")
        if runner.settings.env_instances == 1:
            runner.open = lambda: contextlib.nullcontext(self._env)

    def show(self, tasks: PathLike | Sequence[Any] | None, episodes: int) -> dict[str, Any]:
        """Show the policy, before and after adapting if it adapts. The result is that of `play`."""
        runner, result = self._runner, dict[str, Any]()
        runner.rng = stream(runner.options.seed, "evaluate")
        scenes = {"returns": ("", runner.trained)}
        if runner.steps:
            adapted = runner.adapted(tasks)
            result["task"] = task = (adapted.adapted or {})["task"]
            tasks = None if task is None else [task]
            scenes = {
                "returns_before": ("before adapting", runner.trained),
                "returns": ("after adapting", adapted),
            }
        env = self._env
        chosen = runner.tasks(env, tasks, 1)
        screen = pacer(rate := frame_rate(env.first))
        if self._video is not None:
            # Reconnecting, or a task with other arguments, brings another copy.
            painter = lru_cache(1)(lambda copy, wrapped: frame_source(wrapped))
            screen = self.enter_context(
                film(lambda: painter(env.first.unwrapped, env.first)(), Path(self._video), rate)
            )
        for key, (caption, policy) in scenes.items():
            env.on_step = partial(screen, caption)
            played = runner.evaluator(env, is_slow=True).run(
                policy.params,
                chosen and chosen[:1],
                0,
                episodes,
                runner.rng,
                not runner.options.stochastic,
            )
            warn_of_cut(played.cut_at)
            result[key] = played.returns.ravel().tolist()
        return result

    @cached_property
    def _env(self) -> "_Watched":
        settings, mode = self._runner.settings, "human" if self._video is None else "rgb_array"
        source = self._runner.source

        def build(**more: Any) -> Any:
            return make_shown(source, settings.env_kwargs | more, mode)

        build = like_factory(source, build)
        limit = self._runner.fallback_horizon
        changes = {"env_kwargs": {}, "env_instances": 1, "env_processes": 1}
        env = _Watched.of(build, settings.merged(changes), limit, prior=self._runner.prior)
        return self.enter_context(env)


class _Watched(Environment):
    """Calls `on_step` after each step, so that drawing and waiting count against no time-out."""

    on_step: Callable[[], None] | None = None

    def batch(self, *arguments: Any, **options: Any) -> Any:
        batch = super().batch(*arguments, **options)
        return _WatchedBatch(batch, self.on_step) if self.on_step else batch


class _WatchedBatch:
    def __init__(self, batch: EnvBatch, on_step: Callable[[], None]) -> None:
        self._batch, self._on_step = batch, on_step

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def step(self, actions: np.ndarray, rows: np.ndarray) -> BatchStep:
        step = self._batch.step(actions, rows)
        if step.failed is None or not step.failed.any():
            self._on_step()
        return step
