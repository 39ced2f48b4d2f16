"""Statistics over seeds and tasks, as Agarwal et al. (2021) define them for rliable.

Each takes one array for each task, with the seeds along its last axis. Tasks weigh the same,
however many seeds they have.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

Statistic = Callable[..., np.ndarray]


def mean(*tasks: np.ndarray) -> np.ndarray:
    return np.mean([x.mean(axis=-1) for x in tasks], axis=0)


def interquartile_mean(*tasks: np.ndarray) -> np.ndarray:
    """The IQM: the mean of all n runs, without the lowest and highest ⌊n/4⌋."""
    scores = np.concatenate(tasks, axis=-1)
    count, order = scores.shape[-1], np.argsort(scores)
    weights = np.concatenate([np.full(x.shape[-1], count / x.shape[-1]) for x in tasks]) / len(
        tasks
    )
    edges = np.clip(np.cumsum(weights[order], axis=-1), count // 4, count - count // 4)
    kept = np.diff(edges, prepend=count // 4)
    return np.average(np.take_along_axis(scores, order, -1), -1, kept)


STATISTICS: dict[str, Statistic] = {"mean": mean, "iqm": interquartile_mean}


def probability_of_improvement(*tasks: np.ndarray) -> np.ndarray:
    """P(X > Y) on a random task, given X's tasks and then Y's. A tie counts half (Mann-Whitney)."""
    pairs = zip(tasks[: len(tasks) // 2], tasks[len(tasks) // 2 :], strict=True)
    signs = [np.sign(x[..., :, None] - y[..., None, :]).mean(axis=(-2, -1)) for x, y in pairs]
    return (1 + np.mean(signs, axis=0)) / 2


def performance_profile(thresholds: np.ndarray) -> Statistic:
    """The fraction of runs that score above each threshold."""
    return lambda *tasks: mean(*(np.less.outer(thresholds, x) for x in tasks))


def interval(
    statistic: Statistic, tasks: Sequence[np.ndarray], resamples: int = 10_000
) -> np.ndarray:
    """The two edges of the 95% stratified bootstrap interval, by percentiles.

    Seeds are resampled within each task. One seed says nothing of the spread, so that gives NaN.
    """
    from scipy import stats  # which takes half a second

    if min(x.shape[-1] for x in tasks) < 2:
        return np.full((2, *np.shape(statistic(*tasks))), np.nan)
    bootstrap = partial(stats.bootstrap, method="percentile", vectorized=True, axis=-1, batch=500)
    result = bootstrap(
        tasks, lambda *x, axis: statistic(*x), n_resamples=resamples, rng=np.random.default_rng(0)
    )
    return np.array(result.confidence_interval)
