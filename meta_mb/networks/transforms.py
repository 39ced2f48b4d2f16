"""Symlog and two-hot encoding, for predicting numbers of unknown scale."""

from typing import Any, Self

import numpy as np

from meta_mb.core.arrays import Array
from meta_mb.networks.mlp import stop_gradient


def symlog(x: Array, xp: Any = np) -> Array:
    """sign(x)·log(1 + |x|): nearly x near 0, and logarithmic far from it."""
    return xp.sign(x) * xp.log1p(xp.abs(x))


def symexp(x: np.ndarray) -> np.ndarray:
    """The inverse of `symlog`."""
    return np.sign(x) * np.expm1(np.abs(x))


def log_softmax(logits: Array, xp: Any = np, axis: int = -1) -> Array:
    logits = logits - stop_gradient(xp.max(logits, axis=axis, keepdims=True), xp)
    return logits - xp.log(xp.sum(xp.exp(logits), axis=axis, keepdims=True))


class TwoHot:
    """A number as a distribution over the two `bins` around it, whose mean is that number.

    A network that predicts such a distribution gets gradients of one size for any target.
    """

    def __init__(self, bins: np.ndarray) -> None:
        self.bins = bins.astype(np.float32)
        gaps = np.diff(self.bins)
        self._below, self._above = np.append(gaps[0], gaps), np.append(gaps, gaps[-1])

    @classmethod
    def logarithmic(cls, count: int, limit: float) -> Self:
        """Bins from −`limit` to `limit` that are evenly spaced in `symlog`."""
        return cls(symexp(np.linspace(-1, 1, count) * np.log1p(limit)))

    @classmethod
    def quadratic(cls, count: int, limit: float) -> Self:
        """The same in sign(x)·(√(|x| + 1) − 1)."""
        even = np.linspace(-1, 1, count) * (np.sqrt(limit + 1) - 1)
        return cls(np.sign(even) * ((np.abs(even) + 1) ** 2 - 1))

    def encode(self, x: Array, xp: Any = np) -> Array:
        """A number beyond the bins falls into the last."""
        offset = xp.clip(x, self.bins[0], self.bins[-1])[..., None] - self.bins
        return xp.maximum(1 - xp.maximum(offset / self._above, -offset / self._below), 0.0)

    def mean(self, logits: Array, xp: Any = np) -> Array:
        weights = xp.exp(logits - stop_gradient(xp.max(logits, axis=-1, keepdims=True), xp))
        # Mirrored bins are taken together, so that uniform logits give 0 however far those reach.
        balance = (weights - weights[..., ::-1]) * (self.bins / 2)
        return xp.sum(balance, axis=-1) / xp.sum(weights, axis=-1)

    def loss(self, logits: Array, x: Array, xp: Any = np) -> Array:
        return -xp.sum(self.encode(x, xp) * log_softmax(logits, xp), axis=-1)
