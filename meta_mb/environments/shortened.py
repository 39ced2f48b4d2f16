"""Cutting episodes off for a sampler, without the environment's knowledge."""

import dataclasses
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from meta_mb.core.settings.step_limits import ENDLESS_STEPS, ORDINARY_STEPS
from meta_mb.core.trajectories import BatchStep
from meta_mb.environments.batches import EnvBatch
from meta_mb.environments.environment import Environment

FIRST_GUESS = 32  # steps in an episode of unknown length; arrays grow from there


class Shortened:
    """An environment as a `Sampler` needs it, whose episodes are truncated after `max_steps`.

    Attributes:
        steps: How many have been taken.
        cut_at: `max_steps`, once an episode has been cut off there.
    """

    def __init__(self, env: Environment, max_steps: int | None) -> None:
        self.env, self.max_steps, self.spec = env, max_steps, env.spec
        self.steps = 0
        self.cut_at: int | None = None
        if max_steps and max_steps < env.spec.horizon:
            is_likely = max_steps <= ORDINARY_STEPS and env.spec.horizon <= ENDLESS_STEPS
            guess = max_steps if is_likely else min(max_steps, FIRST_GUESS)
            self.spec = dataclasses.replace(env.spec, horizon=guess, has_exact_horizon=False)

    @property
    def most_copies(self) -> int | None:
        return self.env.most_copies

    def sampling(self) -> AbstractContextManager[None]:
        return self.env.sampling()

    def batch(self, size: int, test_tasks: bool = False) -> EnvBatch:
        return ShortenedBatch(self.env.batch(size, test_tasks), self)


def shortened(env: Environment, max_steps: int | None) -> Environment | Shortened:
    """Given None, the environment as it is."""
    return Shortened(env, max_steps) if max_steps else env


class ShortenedBatch(EnvBatch):
    def __init__(self, copies: EnvBatch, owner: Shortened) -> None:
        self.size, self.draw_tasks = copies.size, copies.draw_tasks
        self._copies, self._owner, self._times = copies, owner, np.zeros(copies.size, int)

    def forbidden(self, rows: np.ndarray) -> np.ndarray | None:
        return self._copies.forbidden(rows)

    def step(self, actions: np.ndarray, rows: np.ndarray) -> BatchStep:
        return self._step(actions, rows)  # the copies have checked it

    def _reset(
        self, rng: np.random.Generator, rows: np.ndarray, tasks: Sequence[Any] | None
    ) -> np.ndarray:
        self._times[rows] = 0
        return self._copies.reset(rng, rows, tasks)

    def _step(self, actions: np.ndarray, rows: np.ndarray) -> BatchStep:
        step, owner = self._copies.step(actions, rows), self._owner
        self._times[rows] += 1
        owner.steps += len(rows)
        if owner.max_steps is None or not (due := self._times[rows] >= owner.max_steps).any():
            return step
        cut = due & ~(step.terminated | step.truncated)
        owner.cut_at = owner.max_steps if cut.any() else owner.cut_at
        return self._copies.cut_off(step, rows, cut)
