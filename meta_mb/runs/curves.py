"""From the logs of several runs to one curve with an interval."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

_MOST_POINTS, _GRID_POINTS, _RESAMPLES = 500, 200, 1000


class Curve(NamedTuple):
    """Values against x, and for several `runs` the two edges of their interval."""

    x: np.ndarray
    y: np.ndarray
    band: np.ndarray | None = None
    runs: int = 1


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    """The mean along the last axis, without the lowest and highest ⌊n/4⌋ values."""
    count = values.shape[-1]
    return np.sort(values)[..., count // 4 : count - count // 4].mean(axis=-1)


Statistic = Callable[[np.ndarray], np.ndarray]
STATISTICS: dict[str, Statistic] = {"mean": lambda x: x.mean(axis=-1), "iqm": interquartile_mean}


def run_curve(x: np.ndarray, y: np.ndarray, window: int = 1) -> Curve:
    """One run's finite points, smoothed over `window` of them, and few enough to draw."""
    kept = np.isfinite(x) & np.isfinite(y)
    x, y = x[kept], y[kept]
    if window > 1:
        sums, places = np.append(0, np.cumsum(y)), np.arange(len(y))
        window = min(window, 2 * len(y))
        low = np.maximum(places - window // 2, 0)
        high = np.minimum(places - window // 2 + window, len(y))
        y = (sums[high] - sums[low]) / (high - low)
    if len(x) <= _MOST_POINTS:
        return Curve(x, y)
    edges = np.linspace(0, len(x), _MOST_POINTS + 1).astype(int)
    x, y = (np.add.reduceat(each, edges[:-1]) / np.diff(edges) for each in (x, y))
    return Curve(x, y)


def combined(curves: Sequence[Curve], statistic: Statistic) -> Curve:
    """The statistic over runs, with its 95% bootstrap interval, on the range that all cover.

    Each run is interpolated linearly, so their rows need not fall on the same x.
    """
    if len(curves) == 1:
        return curves[0]
    low, high = max(curve.x.min() for curve in curves), min(curve.x.max() for curve in curves)
    grid = np.unique(np.concatenate([curve.x for curve in curves]))
    grid = grid[(low <= grid) & (grid <= high)]
    if len(grid) > _GRID_POINTS:
        grid = np.linspace(low, high, _GRID_POINTS)
    orders = [np.argsort(curve.x, kind="stable") for curve in curves]
    values = np.array(
        [
            np.interp(grid, x[order], y[order])
            for (x, y, *_), order in zip(curves, orders, strict=True)
        ]
    ).T
    return Curve(grid, statistic(values), intervals(values, statistic), len(curves))


def intervals(values: np.ndarray, statistic: Statistic) -> np.ndarray:
    """The `[2, point]` edges of the 95% percentile-bootstrap intervals of `[point, run]` values."""
    runs = values.shape[1]
    draws = np.random.default_rng(0).integers(runs, size=(_RESAMPLES, runs))
    resampled = np.reshape([statistic(row[draws]) for row in values], (-1, _RESAMPLES))
    return np.percentile(resampled, [2.5, 97.5], axis=1).reshape(2, -1)
