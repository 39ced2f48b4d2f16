"""From the logs of several runs to one curve with an interval."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from meta_mb.runs.aggregates import Statistic, interval

_MOST_POINTS, _GRID_POINTS, _RESAMPLES = 500, 200, 1000


class Curve(NamedTuple):
    """Values against x, and for several `runs` the two edges of their interval."""

    x: np.ndarray
    y: np.ndarray
    band: np.ndarray | None = None
    runs: int = 1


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
    band = interval(statistic, [values], _RESAMPLES) if len(grid) else None
    return Curve(grid, statistic(values), band, len(curves))
