"""The numbers in `info`: nested ones, and what they come to in an episode."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from meta_mb.core.trajectories import EPISODE_LAST, EPISODE_SUM, BatchStep

_NUMBERS = (float, int, np.floating, np.integer, np.bool_)


def numbers_in(info: Mapping[Any, Any], prefix: str = "") -> dict[str, float]:
    """By their paths: `{"a": {"b": 1}}` gives `a.b`."""
    found = {}
    for name, x in info.items():
        if isinstance(x, _NUMBERS):
            found[f"{prefix}{name}"] = float(x)
        elif isinstance(x, Mapping):
            found |= numbers_in(x, f"{prefix}{name}.")
    return found


class EpisodeTotals:
    """Adds to the `info` of an episode's last step each number's last value and its sum."""

    def __init__(self) -> None:
        self._places: dict[str, int] = {}
        self._sums = np.zeros((0, 0))  # [copy, name]

    def reset(self, rows: np.ndarray) -> None:
        if (more := rows.max(initial=-1) + 1 - len(self._sums)) > 0:
            self._sums = np.pad(self._sums, [(0, more), (0, 0)])
        self._sums[rows] = 0

    def step(self, rows: np.ndarray, step: BatchStep) -> BatchStep:
        if step.info:
            places = [self._places.setdefault(name, len(self._places)) for name in step.info]
            if more := len(self._places) - self._sums.shape[1]:
                self._sums = np.pad(self._sums, [(0, 0), (0, more)])
            values = np.array([*step.info.values()], float).T
            self._sums[rows[:, None], places] += np.where(np.isnan(values), 0, values)
        if not self._places or not (ended := step.terminated | step.truncated).any():
            return step
        ended = ended if step.failed is None else ended & ~step.failed
        totals = {EPISODE_LAST + name: x for name, x in step.info.items()}
        totals |= {EPISODE_SUM + name: self._sums[rows, i] for name, i in self._places.items()}
        at_ends = {name: np.where(ended, x, np.nan) for name, x in totals.items()}
        return step._replace(info=step.info | at_ends)
