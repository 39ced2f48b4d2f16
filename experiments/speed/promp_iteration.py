"""Whole ProMP iterations on HalfCheetahRandDirec, beside the bare physics on two threads."""

from typing import Any

import numpy as np
from mujoco.batch import Batch

import meta_mb
from meta_mb.workers import InlineExecutor
from meta_mb_envs.physics import load_model
from speed.timing import median_rates

_COPIES, _STEPS, _SUBSTEPS, _ROUNDS = 200, 100, 5, 15


def measure() -> dict[str, Any]:
    rng, physics = np.random.default_rng(0), Batch(load_model("half_cheetah.xml"), _COPIES, 2)
    controls = physics.bind("ctrl")
    with meta_mb.Environment("MetaMB/HalfCheetahRandDirec-v0") as env:
        executor = InlineExecutor(meta_mb.ProMPTrainer(env).stages())
        executor.step("learn")

        def run_physics() -> int:
            physics.reset()
            for actions in rng.uniform(-1, 1, (_STEPS, *controls.shape)):
                controls[:] = actions
                physics.step(nstep=_SUBSTEPS)
            return _COPIES * _STEPS

        ours, bare = median_rates(
            lambda: executor.step("learn").real_steps, run_physics, rounds=_ROUNDS
        )
    return {"steps_per_second": ours, "physics_steps_per_second": bare, "ratio": ours / bare}
