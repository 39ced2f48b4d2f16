"""Episodes that are under way, and that a snapshot can hold."""

import warnings
from typing import Any

import numpy as np

from meta_mb.core import Tree
from meta_mb.core.arrays import assigned, lengthened
from meta_mb.core.stopping import raise_if_overdue
from meta_mb.core.trajectories import BatchStep
from meta_mb.environments.batches import EnvBatch
from meta_mb.environments.environment import Environment
from meta_mb.environments.shortened import FIRST_GUESS


class RunningEpisodes:
    """One episode on each of `size` copies of an environment.

    An environment's inner state cannot be saved, so an episode is saved as its seed and its
    actions, and restored by taking those again. That stops at the first observation that
    differs from the original's, and such an episode is given up.

    Attributes:
        obs: The latest observations.
        lengths, returns: Of the episodes so far.
        running: Which of them have not ended.
    """

    def __init__(self, env: Environment, size: int) -> None:
        self._env, self._rows, spec = env, np.arange(size), env.spec
        self.obs = np.zeros(0)
        self.lengths, self.returns = np.zeros(size, int), np.zeros(size)
        self.running, self._seeds = np.zeros(size, bool), np.zeros(size, int)
        self._actions = np.zeros((size, FIRST_GUESS, spec.action_size), np.float32)
        self._checksums = np.zeros((size, FIRST_GUESS + 1))
        self._weights = np.random.default_rng(0).uniform(1, 2, spec.observation_size)
        self._copies: EnvBatch | None = None
        self._resets = 0
        self._tasks: list[Any] | None = None

    def assign(self, task: Any) -> None:
        """Give up the episodes, and begin all later ones on a task."""
        self._tasks, self.running = [task], np.zeros_like(self.running)

    def begin(self, rng: np.random.Generator, rows: np.ndarray | None = None) -> np.ndarray:
        """Start an episode on each copy, or each of the `rows`, that has none, and return those."""
        rows = self._rows if rows is None else rows
        rows = rows[~self._intact()[rows]]
        for row in rows:
            self._reset(row, rng.integers(2**62))
        return rows

    def forbidden(self) -> np.ndarray | None:
        """The options that the copies' action masks rule out now."""
        return self._copies.forbidden(self._rows) if self._copies else None

    def step(self, actions: np.ndarray, rows: np.ndarray | None = None) -> BatchStep:
        """Step every copy, or the `rows`."""
        rows = self._rows if rows is None else rows
        step = self._advance(actions, rows)
        self.running[rows] = ~(step.terminated | step.truncated)
        return step

    def cut_off(self, step: BatchStep, max_steps: int) -> BatchStep:
        """The last step of all copies, which now truncates episodes that have lasted so long."""
        cut = self.running & (self.lengths >= max_steps)
        if self._copies is None or not cut.any():
            return step
        self.running[cut] = False
        return self._copies.cut_off(step, self._rows, cut)

    def state(self) -> Tree:
        longest = self.lengths.max()
        past = np.arange(longest + 1) <= self.lengths[:, None]
        return {
            "running": self._intact(),
            "seeds": self._seeds,
            "lengths": self.lengths,
            "actions": self._actions[:, :longest] * past[:, 1:, None],
            "checksums": self._checksums[:, : longest + 1] * past,
        }

    def restore(self, state: Tree) -> None:
        if self._env.may_be_robot:
            return  # a robot would be moved through old actions, and begins a new episode instead
        with self._env.recorder.paused():  # these steps were recorded when they were first taken
            self._replay(state)

    def _replay(self, state: Tree) -> None:
        rows = np.flatnonzero(state["running"])
        for row in rows:
            self._reset(row, state["seeds"][row])
        for time in range(state["lengths"].max() + 1):
            self.running[rows] &= self._checksums[rows, time] == state["checksums"][rows, time]
            rows = rows[self.running[rows] & (time < state["lengths"][rows])]
            if not len(rows):
                break
            raise_if_overdue()
            step = self._advance(state["actions"][rows, time], rows)
            self.running[rows] = ~(step.terminated | step.truncated)
        if (self.running != state["running"]).any():
            warnings.warn(
                "the environment does not repeat itself from a seed, so the run goes on with new "
                "episodes",
                stacklevel=1,
            )

    def _checksum(self, obs: np.ndarray) -> np.ndarray:
        return np.sum(obs * self._weights, axis=1)

    def _intact(self) -> np.ndarray:
        """Which episodes can go on. None can if an evaluation has had to use the copies."""
        same = self._copies is self._env.batch(len(self._rows))
        return self.running & bool(same and self._copies and self._copies.resets == self._resets)

    def _reset(self, row: np.integer, seed: np.integer) -> None:
        self.running = self._intact()
        self._copies = self._env.batch(len(self._rows))
        [obs] = self._copies.reset(np.random.default_rng(seed), self._rows[[row]], self._tasks)
        if not self.obs.size:
            self.obs = np.zeros((len(self._rows), *obs.shape), obs.dtype)
        self.obs = assigned(self.obs, row, obs)
        self._checksums[row, 0] = self._checksum(obs[None])[0]
        self.running[row], self._seeds[row], self._resets = True, seed, self._copies.resets
        self.lengths[row] = self.returns[row] = 0

    def _advance(self, actions: np.ndarray, rows: np.ndarray) -> BatchStep:
        assert self._copies is not None
        step, times = self._copies.step(actions, rows), self.lengths[rows]
        if (longest := times.max()) == self._actions.shape[1]:
            self._actions = lengthened(self._actions, 2 * longest)
            self._checksums = lengthened(self._checksums, 2 * longest + 1)
        self._actions[rows, times] = actions
        self._checksums[rows, times + 1] = self._checksum(step.observations)
        self.obs, self.lengths[rows] = assigned(self.obs, rows, step.observations), times + 1
        self.returns[rows] += step.rewards
        return step
