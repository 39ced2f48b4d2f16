"""PPO on Pong beside Stable-Baselines3's, and the memory that replaying its frames takes.

Both libraries get the same wrappers, copies, minibatches and epochs, and for `ratio` the Nature
encoder. `ours_small` is our default.
"""

import tempfile
from pathlib import Path
from typing import Any

import meta_mb
from meta_mb.runs import read_progress
from speed.peers import QUIET, ask, install_peers, our_rate

_GAME, _STORED_STEPS = "ALE/Pong-v5", 100_000


def measure() -> dict[str, Any]:
    rates = {"sb3": ask(install_peers(), "rate", "sb3", "ppo", _GAME)["rate"]}
    with tempfile.TemporaryDirectory() as folder:
        growth = _replay_megabytes(Path(folder, "sac"))
        for encoder in ("nature", "small"):
            settings = {"total_steps": 8 * 1024, "policy": {"encoder": encoder}}
            rates[f"ours_{encoder}"] = our_rate("ppo", _GAME, Path(folder, encoder), settings)
    return {
        "environment": _GAME,
        "ratio": rates["ours_nature"] / rates["sb3"],
        "steps_per_second": rates,
        "stored_steps": _STORED_STEPS,
        "replay_megabytes": growth,
    }


def _replay_megabytes(out: Path) -> float:
    """How much the whole process grows as `sac` stores that many steps after its first row."""
    total = _STORED_STEPS + 1000
    steps: dict[str, Any] = {"total_steps": total, "replay": {"warm_up": total + 1}}
    rows = read_progress(meta_mb.train("sac", _GAME, out=out, **QUIET, **steps))
    return float(max(row["MemoryMB"] for row in rows) - rows[0]["MemoryMB"])
