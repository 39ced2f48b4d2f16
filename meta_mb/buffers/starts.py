"""The real states that imagined rollouts start from."""

import numpy as np

from meta_mb.buffers.ring import RingBuffer
from meta_mb.core import Trajectories, Tree

_RESETS = 10_000


class StartStates:
    """The first observations of real episodes, and the newest of all real observations.

    Starts are taken from episodes that were run anyway, so imagining never resets a robot.
    """

    def __init__(self, recent_states: int, recent_share: float) -> None:
        self._resets, self._recent = RingBuffer(_RESETS), RingBuffer(recent_states)
        self._recent_fraction = recent_share

    def add(self, batch: Trajectories) -> None:
        obs = np.asarray(batch.observations, np.float32)
        self._resets.add({"states": obs[batch.begins() & batch.valid]})
        self._recent.add({"states": obs[batch.valid]})

    def draw(self, tasks: int, rows: int, rng: np.random.Generator) -> np.ndarray:
        """Starts of shape `[task, row, size]`."""
        recent = rng.choice(self._recent["states"], (tasks, rows))
        resets = rng.choice(self._resets["states"], (tasks, rows))
        from_recent = np.arange(rows) + rng.random((tasks, 1)) < self._recent_fraction * rows
        return np.where(from_recent[..., None], recent, resets)

    def state(self) -> Tree:
        return {"resets": self._resets.state(), "recent": self._recent.state()}

    def restore(self, state: Tree) -> None:
        self._resets.restore(state["resets"])
        self._recent.restore(state["recent"])
