"""The time from starting Python to a loaded policy's first action."""

import statistics
import subprocess
import sys
import tempfile
import timeit
from typing import Any

import meta_mb


def measure() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as run:
        brief: Any = {"horizon": 10, "total_steps": 1, "improve": {"steps": 1}, "quiet": True}
        meta_mb.train("metrpo", "MetaMB/HalfCheetah-v0", out=run, **brief)
        code = f"import meta_mb; meta_mb.load_policy({run!r}).predict([0] * 17)"
        times = timeit.repeat(lambda: subprocess.check_call([sys.executable, "-c", code]), number=1)
    return {"seconds": statistics.median(times), "longest_seconds": max(times)}
