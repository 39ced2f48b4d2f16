"""Which level is trained on, and whether it has been passed."""

import math

import numpy as np

from meta_mb.core import Metrics, Trajectories, Tree
from meta_mb.core.settings import LevelSettings


def outcomes(batch: Trajectories, level: int | None = None, name: str = "is_success") -> np.ndarray:
    """The values that a batch's `info` has under a name, on one level or on all."""
    values = batch.extras.get(f"info.{name}", np.full(batch.valid.shape, np.nan))
    counts = batch.valid & ~np.isnan(values)
    return values[counts if level is None else counts & (batch.extras["info.level"] == level)]


class LevelScheduler:
    """Adds up the level's training episodes, and judges them whenever there are enough.

    Attributes:
        passed: How many levels. Once that is all of them, training stays on the last.
        iterations: On the current level.
    """

    def __init__(self, levels: int, settings: LevelSettings) -> None:
        self._levels, self._settings = levels, settings
        self.passed = self.iterations = 0
        self._sums = np.zeros((2, 2))  # of successes and of agreements: the sum and the count

    @property
    def level(self) -> int:
        return min(self.passed, self._levels - 1)

    def add(self, batch: Trajectories) -> Metrics:
        """Take in an iteration's batch, and give its columns of the log."""
        both = [outcomes(batch, self.level, name) for name in ("is_success", "agreement")]
        self._sums = self._sums + np.array([[x.sum(), x.size] for x in both])
        self.iterations += 1
        success, agreement = (float(x.mean()) if x.size else math.nan for x in both)
        counts = {"Level": self.level + 1, "LevelIterations": self.iterations}
        return counts | {"Success": success, "Agreement": agreement}

    def judge(self) -> bool:
        """Whether the policy passes. Episodes count towards one verdict only."""
        (successes, episodes), (agreements, steps) = self._sums
        if episodes < self._settings.episodes:
            return False
        self._sums = np.zeros((2, 2))
        return bool(
            self.passed < self._levels
            and successes / episodes >= self._settings.success
            and agreements >= self._settings.agreement * steps
        )

    def advance(self) -> None:
        self.passed += 1
        if self.passed < self._levels:
            self.iterations = 0

    def state(self) -> Tree:
        return {"passed": self.passed, "iterations": self.iterations, "sums": self._sums}

    def restore(self, state: Tree) -> None:
        self.passed, self.iterations = int(state["passed"]), int(state["iterations"])
        self._sums = state["sums"]
