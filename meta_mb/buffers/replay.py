"""Replay of real transitions: uniform or prioritised, over one step or several."""

from collections.abc import Mapping

import numpy as np

from meta_mb.buffers.ring import RingBuffer
from meta_mb.buffers.sum_tree import SumTree
from meta_mb.core import Trajectories, Tree

_MIN_ERROR = 1e-6  # so that every transition can still be drawn


def n_step_transitions(batch: Trajectories, steps: int, discount: float) -> dict[str, np.ndarray]:
    """One n-step transition from each valid step, over up to `steps` steps of its episode and row.

    `rewards` is Σ γᵏ·rₖ over the n steps taken. `discounts` is the weight of the bootstrap value of
    `next_observations`: γⁿ, or 0 if the episode terminated there.
    """
    task, row, start = np.nonzero(batch.valid)
    last, rewards = start, batch.rewards[batch.valid].astype(np.float64)
    stops = batch.terminated | batch.truncated
    stops[..., -1] = True
    for taken in range(1, steps):
        goes_on = ~stops[task, row, last]
        last = last + goes_on
        rewards += goes_on * discount**taken * batch.rewards[task, row, last]
    discounts = discount ** (last - start + 1) * ~batch.terminated[task, row, last]
    dtype = np.result_type(batch.observations, batch.next_observations)
    dtype = np.dtype(np.float32) if dtype.kind == "f" else dtype
    return {
        "observations": batch.observations[batch.valid].astype(dtype),
        "actions": batch.actions[batch.valid],
        "rewards": rewards.astype(np.float32),
        "next_observations": batch.next_observations[task, row, last].astype(dtype),
        "discounts": discounts.astype(np.float32),
    }


def centered_rewards(rows: Tree, offset: float, discount: float, steps: int) -> np.ndarray:
    """The rewards of n-step transitions, with `offset` taken off that of each step in them."""
    weights = (1 - rows["discounts"]) / (1 - discount) if discount < 1 else steps
    return rows["rewards"] - offset * weights


class ReplayBuffer(RingBuffer):
    """Draws every transition with equal probability."""

    def draw(self, shape: tuple[int, int], rng: np.random.Generator) -> tuple[np.ndarray, Tree]:
        """`[update, transition]` indices, and those rows with their importance `weights`."""
        indices, weights = self._choose(shape, rng)
        return indices, self.rows(indices) | {"weights": weights.astype(np.float32)}

    def update_priorities(self, indices: np.ndarray, errors: np.ndarray) -> None:
        """Update the priorities of drawn transitions from their TD errors."""

    def _choose(
        self, shape: tuple[int, int], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        return rng.integers(len(self), size=shape), np.ones(shape)


class PrioritizedReplayBuffer(ReplayBuffer):
    """Prioritised experience replay (Schaul et al. 2016): P ∝ |TD error|^`power`, which is α.

    A new transition gets the highest priority so far. Importance weights are
    P^−`correction`, which is β, divided by the largest in their minibatch.
    """

    def __init__(self, capacity: int, power: float, correction: float) -> None:
        super().__init__(capacity)
        self._power, self._correction = power, correction
        self._tree, self._max_priority = SumTree(capacity), 1.0

    def add(self, rows: Mapping[str, np.ndarray]) -> None:
        super().add(rows)
        self._tree.set(self.newest(len(next(iter(rows.values())))), self._max_priority)

    def update_priorities(self, indices: np.ndarray, errors: np.ndarray) -> None:
        priorities = (np.float64(errors.ravel()) + _MIN_ERROR) ** self._power
        self._tree.set(indices.ravel(), priorities)
        self._max_priority = max(self._max_priority, float(priorities.max()))

    def state(self) -> Tree:
        return super().state() | {
            "priorities": self._tree.weights[: len(self)],
            "highest": self._max_priority,
        }

    def restore(self, state: Tree) -> None:
        super().restore(state)
        self._tree, self._max_priority = SumTree(self.capacity), float(state["highest"])
        self._tree.set(np.arange(len(self)), state["priorities"])

    def _choose(
        self, shape: tuple[int, int], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        indices = self._tree.find((np.arange(shape[1]) + rng.random(shape)) / shape[1])
        weights = self._tree.weights[indices] ** -self._correction
        return indices, weights / weights.max(axis=1, keepdims=True)
