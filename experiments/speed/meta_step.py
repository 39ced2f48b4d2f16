"""One MB-MPO meta-step: imagine, adapt, imagine again, and take a TRPO step through it all."""

import statistics
import time
from typing import Any

import meta_mb
from machine import matmul_gflops
from meta_mb.methods.mbmpo.config import MBMPOSettings
from meta_mb.workers.inline import InlineExecutor

REFERENCE_SIZE = {
    "collect": {"episodes": 20},
    "model": {"members": 5, "hidden_sizes": (256, 256), "probabilistic": False},
    "policy": {"hidden_sizes": (64, 64)},
    "improve": {"tasks": 20, "rollouts": 20, "horizon": 200},
    "adaptation": {"steps": 1, "rollouts": 20},
    "algo": {"cg_steps": 10, "max_kl": 0.01},
}
# The adapted policies' Fisher matrix on every state, as in the authors' code. The default is the
# unadapted policy's, on a sample.
_AUTHORS_PRODUCT = {"algo": {"exact_fisher": True, "fisher_samples": 20 * 20 * 200}}
_WARM_UP = 2


def measure() -> dict[str, Any]:
    settings = MBMPOSettings().merged(REFERENCE_SIZE)
    return _time(settings, 15) | {"authors_fisher": _time(settings.merged(_AUTHORS_PRODUCT), 7)}


def _time(settings: MBMPOSettings, steps: int) -> dict[str, Any]:
    with meta_mb.Environment("MetaMB/HalfCheetah-v0", horizon=200) as env:
        executor = InlineExecutor(meta_mb.MBMPOTrainer(env, settings).stages())
        for stage in ["collect", *["fit"] * settings.model.max_epochs, *["improve"] * _WARM_UP]:
            executor.step(stage)
        times, moved = [], 0
        for _ in range(steps):
            start = time.perf_counter()
            report = executor.step("improve")
            times.append(time.perf_counter() - start)
            moved += report.samples["KL"] > 0
    seconds, gflops = statistics.median(times), matmul_gflops()
    return {
        "seconds": seconds,
        "gflop_equivalent": seconds * gflops,
        "matmul_gflops": gflops,
        "steps_timed": steps,
        "steps_accepted": moved,
    }
