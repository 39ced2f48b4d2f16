"""Seconds from the command's start to its first logged row, with an empty cache and a full one."""

import os
import subprocess
import sys
import tempfile
import time
from typing import Any

_RUNS = {"ppo": "HalfCheetah-v5", "mbmpo": "MetaMB/HalfCheetah-v0 --horizon 200"}


def measure() -> dict[str, Any]:
    result = {}
    for method, env in _RUNS.items():
        with tempfile.TemporaryDirectory() as folder:
            first, second = (_seconds(f"{method} --env {env} --seed {x}", folder) for x in (0, 1))
        result[method] = {"first_run": first, "second_run": second}
    return result


def _seconds(arguments: str, folder: str) -> float:
    command = [sys.executable, "-u", "-m", "meta_mb", "train", *arguments.split()]
    variables, start = os.environ | {"META_MB_CACHE": folder}, time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=variables, cwd=folder) as process:
        next(line for line in process.stdout or () if line.split()[:1] == [b"0"])
        process.kill()
        return time.monotonic() - start
