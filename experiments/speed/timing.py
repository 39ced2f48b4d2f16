"""Timing our code beside a peer's."""

import statistics
import time
from collections.abc import Callable

import numpy as np
from mujoco.batch import Batch

from meta_mb_envs.physics import load_model


def median_rates(*runs: Callable[[], int], rounds: int) -> list[float]:
    """Steps a second of functions that return their steps.

    They take turns, so that a slow spell of the machine hits them all.
    """

    def rate(run: Callable[[], int]) -> float:
        start = time.perf_counter()
        return run() / (time.perf_counter() - start)

    rates = [[rate(run) for run in runs] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*rates, strict=True)]


def bare_physics(actions: np.ndarray) -> Callable[[], int]:
    """A run of `[time, copy, 6]` HalfCheetah actions through `mujoco.batch` on two threads."""
    steps, copies, _ = actions.shape
    physics = Batch(load_model("half_cheetah.xml"), copies, 2)
    controls = physics.bind("ctrl")

    def run() -> int:
        physics.reset()
        for row in actions:
            controls[:] = row
            physics.step(nstep=5)
        return steps * copies

    return run
