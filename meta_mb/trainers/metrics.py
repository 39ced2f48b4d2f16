"""A run's counters, and adding the stages' reports up to one row of the log."""

import contextlib
import dataclasses
import math
from collections import defaultdict
from typing import Any, Self

import numpy as np
import psutil

from meta_mb.core import Metrics
from meta_mb.core.arrays import completed, refuse_unknown
from meta_mb.core.settings import SnapshotSettings
from meta_mb.workers.inline import Step
from meta_mb.workers.stage import Milestone

_COUNTER_KEYS = (
    "iterations",
    "n_timesteps",
    "time",
    "best_value",
    "best_by",
    "preloaded_steps",
    "recorded_files",
)


@dataclasses.dataclass
class Counters:
    iterations: int = 0
    n_timesteps: int = 0
    time: float = 0.0
    best_value: float | None = None
    best_by: str = ""
    preloaded_steps: int = 0
    recorded_files: int = 0

    def note_best(self, row: Metrics, settings: SnapshotSettings) -> bool:
        """Whether the row is the best so far. Another measure of that begins anew."""
        if self.best_by != (by := f"{settings.direction} {settings.metric}"):
            self.best_by, self.best_value = by, None
        value, sign = row.get(settings.metric, math.nan), 1 if settings.direction == "max" else -1
        best = -math.inf if self.best_value is None else sign * self.best_value
        if is_best := sign * value > best:
            self.best_value = float(value)
        return is_best

    def to_json(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in _COUNTER_KEYS}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        known = cls().to_json()
        refuse_unknown(stored, known, "counters")
        return cls(**completed(stored, known, "counters"))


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
        self.real_steps += report.real_steps + report.updates
        self.milestones += [report.milestone] if report.milestone else []
        self._metrics |= report.metrics
        for column, values in report.samples.items():
            self._sums[column] += np.sum(values, dtype=float), np.size(values)

    def row(self) -> Metrics:
        means = {
            name: float(total / n) if n else math.nan for name, (total, n) in self._sums.items()
        }
        return means | self._metrics | self._times


def resident_memory() -> int:
    """The resident bytes of this process and of those that it started."""
    this = psutil.Process()
    total = 0
    for process in (this, *this.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += process.memory_info().rss
    return total
