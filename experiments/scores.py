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
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import filelock
import numpy as np

import meta_mb
from machine import commit, hardware
from meta_mb.runs import read_progress

_META_MB = [sys.executable, "-m", "meta_mb"]


@dataclass(frozen=True)
class Benchmark:
    """The arguments of `meta-mb train`, and those of `meta-mb eval` for each score."""

    train: str
    scores: dict[str, str] = field(default_factory=lambda: {"score": ""})
    seeds: range = range(3)


_CHEETAH = "--env MetaMB/HalfCheetah-v0 --horizon 200"
_BOTH_LENGTHS = {"score": "", "score_1000_steps": "--horizon 1000"}
_PENDULUM = "--env Pendulum-v1 --total-steps 10000"
_CARTPOLE = "--env CartPole-v1 --total-steps 500000"
_BLIND_CARTPOLE = "--env MetaMB/CartPoleNoVelocity-v0 --total-steps 500000"
_GRADIENT_META = ("promp", "maml", "emaml", "vpg-maml", "dice-maml")

BENCHMARKS = {
    "mbmpo-halfcheetah": Benchmark(f"mbmpo {_CHEETAH}", _BOTH_LENGTHS, seeds=range(6)),
    "mbmpo-small-buffer": Benchmark(f"mbmpo {_CHEETAH} --model.buffer-size 20000", seeds=range(1)),
    "mbmpo-halfcheetah-v5": Benchmark(
        "mbmpo --env HalfCheetah-v5 --horizon 200 --total-steps 20000", seeds=range(1)
    ),
    **{f"{m}-pendulum": Benchmark(f"{m} {_PENDULUM}") for m in ("mbmpo", "metrpo", "meppo")},
    **{
        f"{m}-pendulum-learned": Benchmark(
            f"{m} --env Pendulum-v1 --total-steps 4000 --model.reward learned"
        )
        for m in ("pets", "mbpo")
    },
    "mbpo-invertedpendulum-v5": Benchmark("mbpo --env InvertedPendulum-v5 --total-steps 10000"),
    "metrpo-invertedpendulum-v5": Benchmark("metrpo --env InvertedPendulum-v5 --total-steps 25000"),
    "mbmpo-hopper-v5": Benchmark("mbmpo --env Hopper-v5 --horizon 200 --total-steps 98000"),
    **{
        f"{m}-point2d": Benchmark(f"{m} --env MetaMB/Point2D-v0", seeds=range(3, 6))
        for m in _GRADIENT_META
    },
    "rl2-point2d": Benchmark(
        "rl2 --env MetaMB/Point2D-v0",
        {"score": "", "score_state_cleared": "--clear-state"},
        range(3, 6),
    ),
    **{
        f"{m}-halfcheetahranddirec": Benchmark(f"{m} --env MetaMB/HalfCheetahRandDirec-v0")
        for m in ("promp", "maml")
    },
    **{
        f"promp-{name.lower()}": Benchmark(f"promp --env MetaMB/{name}-v0", seeds=range(1))
        for name in ("HalfCheetahRandVel", "AntRandDirec", "HopperRandParams")
    },
    "sac-pendulum": Benchmark(f"sac {_PENDULUM}"),
    "sac-halfcheetah": Benchmark("sac --env MetaMB/HalfCheetah-v0"),
    "ppo-hopper": Benchmark("ppo --env Hopper-v5"),
    "trpo-hopper": Benchmark("trpo --env Hopper-v5", seeds=range(3, 6)),
    "ars-swimmer": Benchmark("ars --env Swimmer-v5"),
    **{f"{m}-cartpole": Benchmark(f"{m} {_CARTPOLE}") for m in ("ppo", "a2c", "vpg")},
    "es-cartpole": Benchmark("es --env CartPole-v1"),
    "ppo-blind-cartpole": Benchmark(f"ppo {_BLIND_CARTPOLE}"),
    "ppo-gru-blind-cartpole": Benchmark(f"ppo {_BLIND_CARTPOLE} --policy.cell gru"),
}


def adaptation_figures(result: dict[str, Any], folder: Path) -> dict[str, float]:
    """The return before adapting, the gain's error over tasks, and the return of doing nothing."""
    gains = np.diff(np.array(result["returns_by_task"])[:, [0, -1]])
    still = meta_mb.load_policy(folder)
    still.params = {
        name: np.ones_like(x) * (name == "obs_scale") for name, x in still.params.items()
    }
    figures = {
        "before": result["returns_by_step"][0],
        "gain_standard_error": gains.std(ddof=1) / np.sqrt(len(gains)),
        "zero_action": meta_mb.evaluate(still, adapt_steps=0, tasks=result["tasks"])["mean_return"],
    }
    return {name: round(float(x), 1) for name, x in figures.items()}


def run_seed(benchmark: Benchmark, seed: int, folder: Path) -> dict[str, Any]:
    arguments = ["train", *shlex.split(benchmark.train), "--seed", str(seed)]
    fresh, start = not (folder / "params.json").exists(), time.monotonic()
    command = [*arguments, "--out", str(folder)] if fresh else ["resume", str(folder)]
    process = subprocess.Popen([*_META_MB, *command])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"the run in {folder} failed")
    seconds, rows = time.monotonic() - start, read_progress(folder)
    row: dict[str, Any] = {"seed": seed}
    for name, flags in benchmark.scores.items():
        output = subprocess.check_output([*_META_MB, "eval", folder, "--json", *shlex.split(flags)])
        result = json.loads(output)
        row[name] = round(result["mean_return"], 1)
        if name == "score" and "returns_by_step" in result:
            row |= adaptation_figures(result, folder)
    growth = rows[-1]["MemoryMB"] / rows[(len(rows) - 1) // 2]["MemoryMB"] - 1
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return row | {
        "last_average_return": round(rows[-1]["AverageReturn"], 1),
        "real_steps": int(rows[-1]["n_timesteps"]),
        "seconds": round(seconds) if fresh else "",  # of the whole command
        "peak_memory_mb": round(peak_bytes / 1e6) if fresh else "",
        "second_half_memory_growth_percent": round(100 * growth, 1),
        "command": shlex.join(["meta-mb", *arguments]),
        "commit": commit(),
        "hardware": hardware(),
    }


def keep(row: dict[str, Any], path: Path, lock: Path) -> None:
    with filelock.FileLock(lock):
        old = csv.DictReader(path.read_text().splitlines() if path.exists() else [])
        rows = {int(other["seed"]): other for other in old} | {row["seed"]: row}
        with path.open("w") as file:
            writer = csv.DictWriter(file, row, extrasaction="ignore", lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows[seed] for seed in sorted(rows))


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
