"""Drawing indices in proportion to their weights, in logarithmic time."""

import numpy as np


class SumTree:
    """A binary tree in one array: node n is the sum of nodes 2n and 2n + 1."""

    def __init__(self, size: int) -> None:
        self._depth = max(1, (size - 1).bit_length())
        self._nodes = np.zeros(2 << self._depth)
        self.weights = self._nodes[1 << self._depth :]

    @property
    def total(self) -> float:
        return float(self._nodes[1])

    def set(self, indices: np.ndarray, weights: np.ndarray | float) -> None:
        self.weights[indices] = weights
        nodes = indices + (1 << self._depth)
        for _ in range(self._depth):  # sums are worked out afresh, so no rounding builds up
            nodes = nodes // 2
            self._nodes[nodes] = self._nodes[2 * nodes] + self._nodes[2 * nodes + 1]

    def find(self, fractions: np.ndarray) -> np.ndarray:
        """The indices at which the running sum of the weights passes these fractions of it all."""
        nodes, rest = np.ones(fractions.shape, int), fractions * self.total
        for _ in range(self._depth):
            left = self._nodes[2 * nodes]
            goes_right = (rest >= left) & (self._nodes[2 * nodes + 1] > 0)
            nodes, rest = 2 * nodes + goes_right, rest - left * goes_right
        return nodes - (1 << self._depth)
