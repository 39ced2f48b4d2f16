"""Wall time from a command's start until its policy holds a return, ours beside the peers'.

A policy holds it if two evaluations in a row reach it, and the first of those counts. Imports and
compiling are included, with an empty cache; evaluating is not. A peer is stopped once it has taken
`_PATIENCE` times as long as our best method, and its time is then a lower bound.
"""

import math
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from speed.peers import install_peers, peer_variables

TARGETS = {"Pendulum-v1": -200, "Hopper-v5": 2500, "HalfCheetah-v5": 5000}
_OURS = {"Pendulum-v1": ["sac"], "Hopper-v5": ["ppo", "dhmbpo"], "HalfCheetah-v5": ["dhmbpo"]}
_OFF_POLICY = "sb3-sac", "sbx-sac", "sbx-crossq"
_PEERS = {
    "Pendulum-v1": [*_OFF_POLICY, "sb3-ppo"],
    "Hopper-v5": [*_OFF_POLICY, "sb3-ppo", "sbx-ppo"],
    "HalfCheetah-v5": _OFF_POLICY,
}
_SEEDS, _PATIENCE, _MOST_SECONDS = range(3), 2.2, 1200.0


def measure(*tasks: str) -> dict[str, Any]:
    python, result = install_peers(), dict[str, Any]()
    for task in tasks or TARGETS:
        ours = {x: _times(Path(sys.executable), x, task, _MOST_SECONDS) for x in _OURS[task]}
        best = min(map(statistics.median, ours.values()))
        limit = _PATIENCE * min(best, _MOST_SECONDS)
        peers = {x: _times(python, x, task, limit) for x in _PEERS[task]}
        fastest = min(map(statistics.median, peers.values()))
        result[task] = {"ratio": min(fastest, limit) / best, "is_lower_bound": fastest > limit}
        result[task]["seconds"] = {
            name: [x if math.isfinite(x) else None for x in times]
            for name, times in (ours | peers).items()
        }
    return result


def _times(python: Path, name: str, task: str, limit: float) -> list[float]:
    script = Path(__file__).absolute().with_name("contestant.py")
    return [
        seconds_until(
            [str(python.absolute()), str(script), name, task, str(seed)], TARGETS[task], limit
        )
        for seed in _SEEDS
    ]


def seconds_until(command: list[str], target: float, limit: float) -> float:
    """Of a command that prints, for each evaluation, its return and the seconds that it took."""
    with tempfile.TemporaryDirectory() as folder:
        variables = os.environ | peer_variables() | {"META_MB_CACHE": folder}
        start, reached = time.monotonic(), math.inf
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, env=variables, cwd=folder
        ) as process:
            (timer := threading.Timer(2 * limit, process.kill)).start()
            try:
                for line in process.stdout or ():
                    score, seconds = map(float, line.split())
                    start += seconds
                    now = time.monotonic() - start
                    if score >= target and reached <= limit:
                        return reached
                    if now > limit:
                        return math.inf
                    reached = now if score >= target else math.inf
                if process.wait() > 0:
                    raise RuntimeError(f"{command} failed")
                return math.inf
            finally:
                timer.cancel()
                process.kill()
