"""Our statistics beside rliable's, and how often their intervals cover the truth.

The scores are simulated, for 10 seeds on 5 tasks.
This needs `pip install rliable 'arch<8' 'pandas<3'`.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from rliable import library, metrics

from machine import commit, hardware
from meta_mb.runs import aggregates
from meta_mb.runs.files import write_csv

SEED, SEEDS, TASKS, STUDIES = 0, 10, 5, 1000
_LEVELS = np.linspace(0.2, 1.0, TASKS)
Draw = Callable[[np.random.Generator, int], np.ndarray]
DISTRIBUTIONS: dict[str, Draw] = {
    "normal": lambda rng, n: _LEVELS + 0.2 * rng.standard_normal((n, TASKS)),
    "skewed": lambda rng, n: _LEVELS * rng.lognormal(0, 0.5, (n, TASKS)),
    "one run in five fails": lambda rng, n: (
        _LEVELS * (rng.random((n, TASKS)) > 0.2) + 0.05 * rng.standard_normal((n, TASKS))
    ),
}


def beside_rliable(rng: np.random.Generator) -> Iterator[tuple[str, str, float]]:
    """The largest differences: of the estimates, and of the intervals' edges in their widths."""
    x, y = DISTRIBUTIONS["skewed"](rng, SEEDS), DISTRIBUTIONS["normal"](rng, SEEDS)
    pairs = {
        "mean": (aggregates.mean, metrics.aggregate_mean, [x]),
        "IQM": (aggregates.interquartile_mean, metrics.aggregate_iqm, [x]),
        "P": (aggregates.probability_of_improvement, metrics.probability_of_improvement, [x, y]),
    }
    for name, (ours, theirs, matrices) in pairs.items():
        tasks, resamples = (
            [task for each in matrices for task in each.T],
            10_000 // len(matrices) ** 2,
        )
        points, edges = library.get_interval_estimates(
            {name: tuple(matrices) if len(matrices) > 1 else x},
            lambda *scores, f=theirs: np.array([f(*scores)]),
            reps=resamples,
        )
        gaps = aggregates.interval(ours, tasks, resamples) - edges[name].ravel()
        yield name, "estimate's difference from rliable's", abs(ours(*tasks) - points[name].item())
        yield name, "edges' difference, in widths", np.abs(gaps).max() / np.ptp(edges[name])


def coverage(rng: np.random.Generator) -> Iterator[tuple[str, str, float]]:
    for kind, draw in DISTRIBUTIONS.items():
        for name, statistic in aggregates.STATISTICS.items():
            truth = statistic(*draw(rng, 1_000_000).T)
            studies = (list(draw(rng, SEEDS).T) for _ in range(STUDIES))
            low, high = np.transpose([aggregates.interval(statistic, x, 2000) for x in studies])
            yield name, f"coverage, {kind}", np.mean((low <= truth) & (truth <= high))


if __name__ == "__main__":
    np.random.seed(SEED)  # rliable resamples with the global generator
    generator = np.random.default_rng(SEED)
    source = SEED, "python experiments/intervals.py", commit(), hardware()
    found = [*beside_rliable(generator), *coverage(generator)]
    header = "statistic", "measure", "value", "seed", "command", "commit", "hardware"
    rows = [(name, measure, f"{value:.3g}", *source) for name, measure, value in found]
    write_csv(Path(__file__).parent / "results/intervals.csv", [header, *rows])
