"""Copies of an environment behind one interface, with what they return checked and copied."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from meta_mb.core import RunError
from meta_mb.core.history import RunningHistory
from meta_mb.core.prior import RunningPrior
from meta_mb.core.trajectories import EPISODE_SUCCESS, BatchStep
from meta_mb.environments.episode_info import EpisodeTotals
from meta_mb.environments.step_recorder import StepRecorder
from meta_mb_envs import Family, Task

_MOST_LAG = 0.2  # seconds
_SUCCESS_NAMES = ("is_success", "success")


class EnvBatch(ABC):
    """Methods act on the copies whose indices are `rows`. No copy ever resets by itself.

    Attributes:
        draw_tasks: In a task family, gives so many tasks for episodes that were given none.
        history: Lengthens the observations, after the `recorder` has seen them.
        prior: Turns the actions into the plant's, before the `recorder` sees them.
    """

    size: int
    draw_tasks: Callable[[int, np.random.Generator], list[Any]] | None = None
    recorder: StepRecorder | None = None
    history: RunningHistory | None = None
    prior: RunningPrior | None = None
    totals: EpisodeTotals | None = None
    pace = 0.0  # the least seconds from one step, or reset, to the next step
    _due = 0.0
    _succeeded: set[int] | None = None  # the rows whose episode has; None until any step says
    resets = 0  # lets a sampler see that another has used the copies

    def reset(
        self, rng: np.random.Generator, rows: np.ndarray, tasks: Sequence[Any] | None = None
    ) -> np.ndarray:
        """Start episodes. In a task family, `tasks` gives each of the rows its task."""
        self.resets += 1
        if self._succeeded:
            self._succeeded.difference_update(rows.tolist())
        if tasks is None and self.draw_tasks:
            tasks = self.draw_tasks(len(rows), rng)
        obs = _finite(self._reset(rng, rows, tasks), "an observation from reset()")
        self._due = time.monotonic()
        if self.recorder:
            self.recorder.reset(rows, obs)
        if self.prior:
            self.prior.see(rows, obs)
        if self.totals:
            self.totals.reset(rows)
        return self.history.reset(rows, obs) if self.history else obs

    def forbidden(self, rows: np.ndarray) -> np.ndarray | None:
        """The options that each copy's action mask rules out now. None if there are no masks."""
        return None

    def step(self, actions: np.ndarray, rows: np.ndarray) -> BatchStep:
        taken = self.prior.corrected(rows, actions) if self.prior else actions
        step = self._step(taken, rows)
        try:
            _finite(step.observations, "an observation from step()")
            _finite(step.rewards, "a reward")
        except RunError:
            if self.recorder:  # the other copies' steps are good
                bad = ~(np.isfinite(step.observations).all(axis=-1) & np.isfinite(step.rewards))
                failed = bad if step.failed is None else bad | step.failed
                self.recorder.step(rows, taken, step._replace(failed=failed))
            raise
        if self.recorder:
            self.recorder.step(rows, taken, step)
        if self.prior:
            self.prior.see(rows, step.observations)
        if self.history:
            step = step._replace(observations=self.history.step(rows, actions, step.observations))
        if self.pace:  # a late step is made up for, as far as a busy machine explains it
            self._due = max(self._due, time.monotonic() - _MOST_LAG) + self.pace
            time.sleep(max(0.0, self._due - time.monotonic()))
        return self._with_success(self.totals.step(rows, step) if self.totals else step, rows)

    def cut_off(self, step: BatchStep, rows: np.ndarray, cut: np.ndarray) -> BatchStep:
        """The last step, as if a time limit had ended the episodes that are `cut`."""
        info = {name: x for name, x in step.info.items() if name != EPISODE_SUCCESS}
        return self._with_success(step._replace(truncated=step.truncated | cut, info=info), rows)

    def _with_success(self, step: BatchStep, rows: np.ndarray) -> BatchStep:
        """Where an episode ends, say whether any of its steps reported success."""
        said = [step.info[name] > 0 for name in _SUCCESS_NAMES if name in step.info]
        if EPISODE_SUCCESS in step.info or (not said and self._succeeded is None):
            return step
        self._succeeded = (self._succeeded or set()) | {i for x in said for i in rows[x].tolist()}
        ended = step.terminated | step.truncated
        ended = ended if step.failed is None else ended & ~step.failed
        outcomes = np.where(ended, [row in self._succeeded for row in rows.tolist()], np.nan)
        return step._replace(info=step.info | {EPISODE_SUCCESS: outcomes})

    @abstractmethod
    def _reset(
        self, rng: np.random.Generator, rows: np.ndarray, tasks: Sequence[Any] | None
    ) -> np.ndarray: ...

    @abstractmethod
    def _step(self, actions: np.ndarray, rows: np.ndarray) -> BatchStep: ...


def _finite(values: np.ndarray, what: str) -> np.ndarray:
    finite = np.isfinite(values)
    if not finite.all():
        where = f", at index {np.argwhere(~finite)[0][1]}" if values.ndim > 1 else ""
        raise RunError(f"the environment returned NaN or infinity in {what}{where}")
    return values


def reset_seeds(rng: np.random.Generator, count: int) -> list[int]:
    return [int(rng.integers(2**31)) for _ in range(count)]


class TaskBatch(EnvBatch):
    """One of our own tasks, whose copies step in one call."""

    def __init__(self, task: Task, horizon: int) -> None:
        self.size, self._task = task.size, task
        self._horizon, self._times = horizon, np.zeros(task.size, int)

    def _reset(
        self, rng: np.random.Generator, rows: np.ndarray, tasks: Sequence[Any] | None
    ) -> np.ndarray:
        if tasks is not None and isinstance(self._task, Family):
            for task, group in groupby(zip(tasks, rows, strict=True), key=itemgetter(0)):
                self._task.set_task(task, np.array([row for _, row in group]))
        self._task.reset(rng, rows)
        self._times[rows] = 0
        return self._task.observe(rows)

    def _step(self, actions: np.ndarray, rows: np.ndarray) -> BatchStep:
        obs, rewards, terminated, info = self._task.step(actions, rows)
        self._times[rows] += 1
        return BatchStep(obs, rewards, terminated, self._times[rows] >= self._horizon, info)


class SeededBatch(EnvBatch):
    """Copies that each take a seed, and to which more can be added."""

    def _reset(
        self, rng: np.random.Generator, rows: np.ndarray, tasks: Sequence[Any] | None
    ) -> np.ndarray:
        return self.reset_seeded(reset_seeds(rng, len(rows)), rows, tasks)

    @abstractmethod
    def reset_seeded(
        self, seeds: Sequence[int], rows: np.ndarray, tasks: Sequence[Any] | None
    ) -> np.ndarray: ...

    @abstractmethod
    def grow(self, size: int) -> None:
        """Build copies until there are `size`."""

    @abstractmethod
    def close(self) -> None:
        """Close every copy."""
