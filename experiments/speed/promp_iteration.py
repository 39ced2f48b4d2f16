"""Whole ProMP iterations on HalfCheetahRandDirec, beside the bare physics on two threads."""

from typing import Any

import numpy as np

import meta_mb
from meta_mb.workers.inline import InlineExecutor
from speed.timing import bare_physics, median_rates

_COPIES, _STEPS, _ROUNDS = 200, 100, 15


def measure() -> dict[str, Any]:
    physics = bare_physics(np.random.default_rng(0).uniform(-1, 1, (_STEPS, _COPIES, 6)))
    with meta_mb.Environment("MetaMB/HalfCheetahRandDirec-v0") as env:
        executor = InlineExecutor(meta_mb.ProMPTrainer(env).stages())
        executor.step("learn")
        ours, bare = median_rates(
            lambda: executor.step("learn").real_steps, physics, rounds=_ROUNDS
        )
    return {"steps_per_second": ours, "physics_steps_per_second": bare, "ratio": ours / bare}
