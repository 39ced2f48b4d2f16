"""Fifty short runs in one process, with other seeds and rates, as a tuning library makes them."""

import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

import meta_mb

_RUNS = 50


def measure(method: str = "ppo") -> dict[str, Any]:
    """XLA stores a file for each program that it compiles."""
    seconds, memory, programs = [], [], []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["META_MB_CACHE"] = f"{folder}/cache"
        for seed in range(_RUNS):
            start = time.monotonic()
            how: Any = {"total_steps": 1200, "algo": {"learning_rate": 1e-4 * (1 + seed)}}
            meta_mb.train(
                method, "Pendulum-v1", out=f"{folder}/{seed}", seed=seed, quiet=True, **how
            )
            seconds.append(time.monotonic() - start)
            memory.append(psutil.Process().memory_info().rss / 1e6)
            programs.append(len([*Path(folder, "cache").rglob("*.pb")]))
    return {
        "method": method,
        "first_seconds": seconds[0],
        "later_seconds": statistics.median(seconds[1:]),
        "memory_growth_mb": memory[-1] - memory[0],
        "programs_at_first": programs[0],
        "programs_later": programs[-1] - programs[0],
    }
