"""Every method for continuous actions on the process plants, with default settings.

A run's score is read as the fraction of the gap that it closes, from random play to a tuned
controller on the same episodes. Rows go to `plants.csv`; those that it has are not run again.
For one core, start this under `taskset -c 0`.
"""

import argparse
import csv
import itertools
import multiprocessing
import os
import shutil
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import meta_mb
from controllers import LOOPS, SCORING_SEEDS, env_id, episodes, mean_return, pid, uniform
from machine import commit, hardware
from meta_mb.core import METHODS
from meta_mb.runs import read_progress
from meta_mb.runs.episodes import write_episodes
from scores import keep

BUDGETS = {
    **dict.fromkeys(["pets", "rs"], 1500),
    **dict.fromkeys(["mbpo", "metrpo", "meppo", "mbmpo"], 2500),
    "dhmbpo": 1500,
    "mb-ars": 5000,
    **dict.fromkeys(["sac", "svg", "dreamer"], 6000),
    "efficientzero": 14_000,
    **dict.fromkeys(["ppo", "trpo"], 100_000),
    **dict.fromkeys(["vpg", "gail"], 250_000),
    **dict.fromkeys(["a2c", "ars", "es"], 600_000),
}
"""Real steps. The meta-learners need a task family, and `curriculum` needs levels."""

SEEDS = dict.fromkeys(["ars", "es", "a2c", "dhmbpo"], range(3, 6)) | {"efficientzero": range(6, 9)}
"""Those to report, where they are not 0 to 2."""

_PLANNER_EPISODES = 20
_DEMONSTRATION_SEEDS = range(200, 250)


def run(method: str, plant: str, seed: int, steps: int, folder: Path) -> dict[str, Any]:
    """Train and score. Evaluations are left out of the run, since they change no learning."""
    shutil.rmtree(folder, ignore_errors=True)
    command = f"meta-mb train {method} --env {env_id(plant)} --total-steps {steps} --seed {seed}"
    command += " --evaluation.episodes 0 --final-episodes 0"
    settings: dict[str, Any] = {"evaluation": {"episodes": 0}, "final_episodes": 0}
    if hasattr(METHODS[method].settings, "demos"):
        demos = folder.parent / f"{plant}-demos.npz"
        write_episodes(demos, episodes(plant, pid(plant), _DEMONSTRATION_SEEDS))
        settings["demos"], command = str(demos), f"{command} --demos {demos.name}"
    meta_mb.train(
        method, env_id(plant), out=folder, quiet=True, seed=seed, total_steps=steps, **settings
    )
    trained = meta_mb.load_policy(folder, seed=0)
    seeds = SCORING_SEEDS[: _PLANNER_EPISODES if trained.policy.plans else None]
    players = partial(trained.predict, deterministic=True), uniform(plant), pid(plant)
    score, random, tuned = (mean_return(plant, player, seeds) for player in players)
    return {
        "method": method,
        "env": plant,
        "seed": seed,
        "gap_closed": round((score - random) / (tuned - random), 3),
        "score": f"{score:.5g}",
        "random": f"{random:.5g}",
        "controller": f"{tuned:.5g}",
        "episodes": len(seeds),
        "history": trained.record.settings.get("history"),
        "real_steps": int(read_progress(folder)[-1]["n_timesteps"]),
        "command": command,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=BUDGETS, default=list(BUDGETS))
    parser.add_argument("--plants", nargs="+", choices=LOOPS, default=list(LOOPS))
    parser.add_argument("--seeds", type=int, nargs="+", help="default: the reported ones")
    parser.add_argument("--steps", type=int, help="in place of the budgets, to try another")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where run folders go")
    parser.add_argument("--results", type=Path, default=Path(__file__).parent / "results")
    flags = parser.parse_args()
    table, runs = flags.results / "plants.csv", flags.runs.resolve() / "plants"
    for folder in (flags.results, runs):
        folder.mkdir(parents=True, exist_ok=True)
    # Each run is forked from one process that has loaded TensorFlow. They all name their graphs
    # alike, so a run loads what another seed has compiled.
    os.environ.setdefault("TF_XLA_FLAGS", f"--tf_xla_persistent_cache_directory={runs / 'xla'}")
    context = multiprocessing.get_context("forkserver")
    trainers = [str(METHODS[method].trainer).partition(":")[0] for method in flags.methods]
    context.set_forkserver_preload([*trainers, "meta_mb.api.training", "matplotlib.figure"])
    source, failures = {"commit": commit(), "hardware": hardware()}, 0
    jobs = [
        (method, *rest)
        for method in flags.methods
        for rest in itertools.product(flags.plants, flags.seeds or SEEDS.get(method, range(3)))
    ]
    for method, plant, seed in jobs:
        rows = csv.DictReader(table.read_text().splitlines() if table.exists() else [])
        if any((x["method"], x["env"], int(x["seed"])) == (method, plant, seed) for x in rows):
            continue
        steps, folder = flags.steps or BUDGETS[method], runs / f"{method}-{plant}-seed{seed}"
        with ProcessPoolExecutor(1, context) as pool:
            result = pool.submit(run, method, plant, seed, steps, folder)
        if error := result.exception():
            traceback.print_exception(error)
            failures += 1
            continue
        keep(result.result() | source, table, runs / ".results.lock", by=("method", "env"))
        print(*list(result.result().values())[:-1], flush=True)
    sys.exit(f"{failures} run(s) failed" if failures else 0)


if __name__ == "__main__":
    main()
