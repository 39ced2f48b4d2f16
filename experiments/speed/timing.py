"""Timing our code beside a peer's."""

import statistics
import time
from collections.abc import Callable


def median_rates(*runs: Callable[[], int], rounds: int) -> list[float]:
    """Steps a second of functions that return their steps.

    They take turns, so that a slow spell of the machine hits them all.
    """

    def rate(run: Callable[[], int]) -> float:
        start = time.perf_counter()
        return run() / (time.perf_counter() - start)

    rates = [[rate(run) for run in runs] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*rates, strict=True)]
