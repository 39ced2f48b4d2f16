"""Offline benchmarks, on data sets that our own `sac` makes by D4RL's recipe.

`medium-replay` is all that `sac` saw until it was a third as good as an expert, or for 200k steps.
`medium` is 200k steps of that policy, with its noise. Rows go to `results/offline.csv`.
"""

import argparse
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import filelock
import numpy as np

import meta_mb
from machine import commit, hardware
from meta_mb.core.history import episode_rows
from meta_mb.datasets.reading import read_dataset
from scores import keep

MEDIUM = {"Hopper-v5": 1300, "HalfCheetah-v5": 4500}
METHODS = {x: x for x in ("bc", "rebrac", "mopo")} | {"mobile": "mopo --penalty.kind mobile"}
STEPS = 200_000


def data_set(env: str, kind: str, runs: Path) -> Path:
    folder, returns = runs / f"behaviour-{env}", list[float]()

    def stop_at_medium(progress: meta_mb.Progress) -> None:
        returns.append(progress.row["AverageReturn"])
        if len(returns) > 5 and np.mean(returns[-5:]) >= MEDIUM[env]:
            progress.stop()

    with filelock.FileLock(f"{folder}.lock"):
        if not (folder / "params.json").exists():
            how: Any = {"replay": {"updates_per_step": 0.3}, "history": 0, "record": True}
            meta_mb.train(
                "sac", env, out=folder, total_steps=STEPS, callbacks=stop_at_medium, **how
            )
        if not (folder / "final.json").exists():
            meta_mb.resume(folder, callbacks=stop_at_medium)
        if kind == "medium" and not (folder / "medium.npz").exists():
            length = np.nanmean(meta_mb.load_progress(folder)["EpisodeLength"][-5:])
            meta_mb.collect(folder, folder / "medium.npz", round(STEPS / length), stochastic=True)
    return folder / "medium.npz" if kind == "medium" else folder / "episodes"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=[*METHODS])
    parser.add_argument("--envs", nargs="+", choices=MEDIUM, default=[*MEDIUM])
    kinds = ["medium", "medium-replay"]
    parser.add_argument("--kinds", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where run folders go")
    parser.add_argument("--results", type=Path, default=Path(__file__).parent / "results")
    flags = parser.parse_args()
    flags.runs.mkdir(parents=True, exist_ok=True)
    for env, kind in ((env, kind) for env in flags.envs for kind in flags.kinds):
        steps = read_dataset(data := data_set(env, kind, flags.runs)).steps
        returns = [steps["rewards"][rows].sum() for rows in episode_rows(steps)]
        for name, seed in ((name, seed) for seed in flags.seeds for name in flags.methods):
            folder, start = (
                flags.runs / f"{name}-{env}-{kind}-{commit()}-seed{seed}",
                time.monotonic(),
            )
            words = [
                "train",
                *shlex.split(METHODS[name]),
                "--offline",
                "--env",
                env,
                "--seed",
                str(seed),
            ]
            is_new = not (folder / "params.json").exists()
            command = (
                [*words, "--data", str(data), "--out", str(folder)]
                if is_new
                else ["resume", str(folder)]
            )
            subprocess.check_call([sys.executable, "-m", "meta_mb", *command])
            row = {
                "method": name,
                "env": f"{env}, {kind}",
                "seed": seed,
                "seconds": round(time.monotonic() - start) if is_new else "",
                "score": round(meta_mb.evaluate(folder)["mean_return"], 1),
                "data_return": round(float(np.mean(returns)), 1),
                "data_steps": len(steps["rewards"]),
                "command": shlex.join(["meta-mb", *words, "--data", "DATA"]),
                "commit": commit(),
                "hardware": hardware(),
            }
            keep(
                row, flags.results / "offline.csv", flags.runs / ".results.lock", ("method", "env")
            )


if __name__ == "__main__":
    main()
