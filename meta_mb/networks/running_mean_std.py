"""The statistics that standardise a network's inputs and outputs."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from meta_mb.core import Tree


class RunningMeanStd(NamedTuple):
    """The count, mean and variance of all rows seen so far."""

    rows: int
    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def empty(cls, size: int) -> "RunningMeanStd":
        return cls(0, np.zeros(size), np.zeros(size))

    @classmethod
    def of(cls, rows: np.ndarray) -> "RunningMeanStd":
        return cls(len(rows), rows.mean(0, dtype=np.float64), rows.var(0, dtype=np.float64))

    @classmethod
    def restored(cls, state: Tree) -> "RunningMeanStd":
        return cls(state["rows"], state["mean"], state["variance"])

    def state(self) -> Tree:
        return {"rows": self.rows, "mean": self.mean, "variance": self.variance}

    def including(self, rows: np.ndarray) -> "RunningMeanStd":
        new = RunningMeanStd.of(rows)
        fraction, shift = new.rows / (self.rows + new.rows), new.mean - self.mean
        variance = (1 - fraction) * (self.variance + fraction * shift**2) + fraction * new.variance
        return RunningMeanStd(self.rows + new.rows, self.mean + fraction * shift, variance)

    def pooled(self, places: Iterable[slice]) -> "RunningMeanStd":
        """With one mean and one variance for all columns in each of the places."""
        mean, variance = self.mean.copy(), self.variance.copy()
        for place in places:
            variance[place], mean[place] = (
                variance[place].mean() + mean[place].var(),
                mean[place].mean(),
            )
        return RunningMeanStd(self.rows, mean, variance)

    def scale(self, constant: float = 1.0) -> np.ndarray:
        """The standard deviation, with `constant` for a column that does not vary."""
        std = np.sqrt(self.variance)
        return np.where(std > 1e-12 + 1e-6 * np.abs(self.mean), std, constant)
