"""One MB-MPO meta-step: imagine, adapt, imagine again, and take a TRPO step through it all."""

import statistics
import time
from typing import Any

import meta_mb
from machine import matmul_gflops
from meta_mb.core.settings import MBMPOSettings
from meta_mb.workers import InlineExecutor

REFERENCE_SIZE = {
    "collect": {"episodes": 20},
    "model": {"members": 5, "hidden_sizes": (256, 256), "probabilistic": False},
    "policy": {"hidden_sizes": (64, 64)},
    "improve": {"tasks": 20, "rollouts": 20, "horizon": 200},
    "adaptation": {"steps": 1, "rollouts": 20},
    "algo": {"cg_steps": 10, "max_kl": 0.01},
}
_WARM_UP, _TIMED = 2, 15


def measure() -> dict[str, Any]:
    settings = MBMPOSettings().merged(REFERENCE_SIZE)
    with meta_mb.Environment("MetaMB/HalfCheetah-v0", horizon=200) as env:
        executor = InlineExecutor(meta_mb.MBMPOTrainer(env, settings).stages())
        for stage in ["collect", *["fit"] * settings.model.max_epochs, *["improve"] * _WARM_UP]:
            executor.step(stage)
        times, moved = [], 0
        for _ in range(_TIMED):
            start = time.perf_counter()
            report = executor.step("improve")
            times.append(time.perf_counter() - start)
            moved += report.samples["KL"] > 0
    seconds, gflops = statistics.median(times), matmul_gflops()
    return {
        "seconds": seconds,
        "gflop_equivalent": seconds * gflops,
        "matmul_gflops": gflops,
        "steps_timed": _TIMED,
        "steps_accepted": moved,
    }
