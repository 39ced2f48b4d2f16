"""The whole `meta-mb plot` command on 100 runs, of 10,000 rows and of 100,000."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from meta_mb.runs.progress import FIRST_COLUMNS

_RUNS, _COLUMNS = 100, (*FIRST_COLUMNS, *(f"Other{number}" for number in range(10)))


def measure() -> dict[str, Any]:
    (short, _), (long, processor) = _seconds(10_000), _seconds(100_000)
    return {
        "seconds": short,
        "seconds_at_ten_times_the_rows": long,
        "cpu_seconds_at_ten_times_the_rows": processor,
        "ratio": long / short,
    }


def _seconds(rows: int) -> tuple[float, float]:
    """On the clock, and of the processor."""
    values = np.random.default_rng(0).standard_normal((rows, len(_COLUMNS)))
    values[:, :3] = np.arange(rows)[:, None]
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "log.csv")
        np.savetxt(log, values, "%.17g", ",", header=",".join(_COLUMNS), comments="")
        for number in range(_RUNS):
            (run := Path(scratch, str(number))).mkdir()
            (run / "progress.csv").write_bytes(log.read_bytes())
            (run / "params.json").write_text(json.dumps({"method": number % 5, "seed": number}))
        command = [
            "plot",
            scratch,
            "--smooth",
            "10",
            "--statistic",
            "iqm",
            "--out",
            f"{scratch}/a.png",
        ]
        start, before = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run([sys.executable, "-m", "meta_mb", *command], check=True, capture_output=True)
        return time.perf_counter() - start, sum(os.times()[2:4]) - before
