"""Learning benchmarks: train with default settings, score, and keep a row for each seed.

Rows go to `experiments/results/NAME.csv`, where a seed's new row replaces its old one. A run that
was interrupted is resumed. For one core, start this under `taskset -c 0`.
"""

import argparse
import csv
import json
import os
import shlex
import subprocess
import sys
import time
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np

import meta_mb
from benchmarks import BENCHMARKS, Benchmark
from machine import commit, hardware
from meta_mb.runs import read_progress

_META_MB = [sys.executable, "-m", "meta_mb"]
_CURVE = {"curve_steps": "n_timesteps", "curve_seconds": "Time", "curve_returns": "EvalReturn"}


def adaptation_figures(result: dict[str, Any], folder: Path) -> dict[str, float]:
    """The return before adapting, the gain's error over tasks, and the return of doing nothing."""
    gains = np.diff(np.array(result["returns_by_task"])[:, [0, -1]])
    still = meta_mb.load_policy(folder)
    still.params = {
        name: np.ones_like(x) * name.endswith("_scale") for name, x in still.params.items()
    }
    figures = {
        "before": result["returns_by_step"][0],
        "gain_standard_error": gains.std(ddof=1) / np.sqrt(len(gains)),
        "zero_action": meta_mb.evaluate(still, adapt_steps=0, tasks=result["tasks"])["mean_return"],
    }
    return {name: round(float(x), 1) for name, x in figures.items()}


def recovery(result: dict[str, Any]) -> float:
    """The reward from 50 to 100 steps after a change, over that of episodes which began so."""
    window = np.s_[result["change_at"] + 50 : result["change_at"] + 100]
    changed, unchanged = (
        np.mean(result[x][window]) for x in ("rewards_by_step", "rewards_without_change")
    )
    return round(float(changed / unchanged), 2)


def demonstrations(benchmark: Benchmark, runs: Path) -> Path:
    """Ten episodes of the expert in the benchmark's environment, with that one's own time limit."""
    folder = runs / f"expert-{zlib.crc32(str(benchmark.expert).encode())}"
    with filelock.FileLock(f"{folder}.lock"):
        if not (folder / "demos.npz").exists():
            begin = ["train", *shlex.split(benchmark.expert or ""), "--out", str(folder)]
            command = ["resume", str(folder)] if (folder / "params.json").exists() else begin
            subprocess.check_call([*_META_MB, *command])
            with meta_mb.Environment(benchmark.names()["env"]) as env:
                meta_mb.collect(folder, folder / "demos.npz", 10, horizon=env.spec.horizon)
    return folder / "demos.npz"


def run_seed(benchmark: Benchmark, seed: int, folder: Path) -> dict[str, Any]:
    arguments = ["train", *shlex.split(benchmark.train), "--seed", str(seed)]
    demos = demonstrations(benchmark, folder.parent) if benchmark.expert else None
    files = ["--out", str(folder), *(["--demos", str(demos)] if demos else [])]
    fresh, start = not (folder / "params.json").exists(), time.monotonic()
    command = [*arguments, *files] if fresh else ["resume", str(folder)]
    process = subprocess.Popen([*_META_MB, *command])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"the run in {folder} failed")
    seconds, rows = time.monotonic() - start, read_progress(folder)
    row: dict[str, Any] = benchmark.names() | {"seed": seed}
    for name, flags in benchmark.scores.items():
        output = subprocess.check_output([*_META_MB, "eval", folder, "--json", *shlex.split(flags)])
        result = json.loads(output)
        row[name] = result.get("success_rate", round(result["mean_return"], 1))
        if "change_at" in result:
            row[f"{name}_recovery"] = recovery(result)
        if name == "score" and len(result.get("returns_by_step", ())) > 1:
            row |= adaptation_figures(result, folder)
    if demos:
        row["expert"] = round(float(np.load(demos)["rewards"].sum()) / 10, 1)
    if "LevelsPassed" in rows[-1]:
        passed = [x["LevelsPassed"] for x in rows]
        passes = np.flatnonzero(np.diff(passed, prepend=0))
        row["levels_passed_at"] = " ".join(f"{rows[i]['n_timesteps']:.0f}" for i in passes)
    if benchmark.curve:
        scored = [x for x in rows if not np.isnan(x["EvalReturn"])]
        for name, column in _CURVE.items():
            row[name] = " ".join(f"{x[column]:.0f}" for x in scored)
    returns = [x["AverageReturn"] for x in rows if not np.isnan(x["AverageReturn"])] or [np.nan]
    growth = rows[-1]["MemoryMB"] / rows[(len(rows) - 1) // 2]["MemoryMB"] - 1
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return row | {
        "last_average_return": round(returns[-1], 1),
        "real_steps": int(rows[-1]["n_timesteps"]),
        "seconds": round(seconds) if fresh else "",  # of the whole command
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime) if fresh else "",
        "peak_memory_mb": round(peak_bytes / 1e6) if fresh else "",
        "second_half_memory_growth_percent": round(100 * growth, 1),
        "command": shlex.join(["meta-mb", *arguments]),
        "commit": commit(),
        "hardware": hardware(),
    }


def keep(row: dict[str, Any], path: Path, lock: Path, by: Sequence[str] = ()) -> None:
    """Add a row. It replaces any with the same seed and the same values in the columns `by`."""

    def key(row: dict[str, Any]) -> tuple[Any, ...]:
        return *(row[name] for name in by), int(row["seed"])

    with filelock.FileLock(lock):
        old = csv.DictReader(path.read_text().splitlines() if path.exists() else [])
        rows = {key(other): other for other in [*old, row]}
        with path.open("w") as file:
            writer = csv.DictWriter(file, row, extrasaction="ignore", lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows[name] for name in sorted(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=BENCHMARKS)
    parser.add_argument("--seeds", type=int, nargs="+", help="default: the reported ones")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where run folders go")
    parser.add_argument("--results", type=Path, default=Path(__file__).parent / "results")
    flags = parser.parse_args()
    benchmark = BENCHMARKS[flags.name]
    flags.results.mkdir(parents=True, exist_ok=True)
    for seed in flags.seeds or benchmark.seeds:
        row = run_seed(benchmark, seed, flags.runs / f"{flags.name}-{commit()}-seed{seed}")
        keep(row, flags.results / f"{flags.name}.csv", flags.runs / ".results.lock")
        print(row)


if __name__ == "__main__":
    main()
