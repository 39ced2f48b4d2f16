"""Adding the stages' reports up to one row of the log."""

import math
from collections import defaultdict

import numpy as np

from meta_mb.core import Metrics
from meta_mb.workers.inline import Step
from meta_mb.workers.stage import Milestone


class MetricsAggregator:
    """The real steps, values and times of one iteration."""

    def __init__(self) -> None:
        self.real_steps = 0
        self.milestones: list[Milestone] = []
        self._metrics: Metrics = {}
        self._sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
        self._times: Metrics = defaultdict(float)

    def add(self, step: Step) -> None:
        report, kind = step.report, step.stage.partition("-")[0]
        self._times[f"{kind.capitalize()}Time"] += step.seconds
        self.real_steps += report.real_steps
        self.milestones += [report.milestone] if report.milestone else []
        self._metrics |= report.metrics
        for column, values in report.samples.items():
            self._sums[column] += np.sum(values, dtype=float), np.size(values)

    def row(self) -> Metrics:
        means = {
            name: float(total / n) if n else math.nan for name, (total, n) in self._sums.items()
        }
        return means | self._metrics | self._times
