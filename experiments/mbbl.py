"""The MBBL table: `run` trains what has no result yet, and `table` writes the docs' page.

`run` can be stopped and started again, and several can work at once, such as one on each core:
`taskset -c 0 python experiments/mbbl.py run`. With `--default-preset` it trains the controls for
the presets: the same seeds and budgets, under the preset that is chosen when none is named.
"""

import argparse
import contextlib
import csv
import runpy
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import filelock
import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator

import meta_mb_envs  # noqa: F401
from benchmarks import Benchmark
from machine import commit
from meta_mb.runs import read_progress
from scores import keep, run_seed

RESULTS, _DOCS = Path(__file__).parent / "results/mbbl", Path(__file__).parents[1] / "docs"
CONTROLS = "default-preset"  # the folder of results for runs without their task's preset
SMALL = ("Pendulum", "InvertedPendulum", "Acrobot", "CartPole", "MountainCar", "Reacher")
LARGE = ("Swimmer", "HalfCheetah", "Hopper", "Walker2d", "Ant", "SlimHumanoid")


class Budget(NamedTuple):
    """Real steps in all, and in a round of episodes if the method has those."""

    steps: int
    round_steps: int | None = None
    flags: str = ""
    horizon: int | None = None  # of the training episodes, if not the task's own


_BUDGETS = {
    **dict.fromkeys(("mbmpo", "metrpo"), Budget(50_000, 2000)),
    **dict.fromkeys(("rs", "pets"), Budget(5000, 200)),
    "mb-ars": Budget(50_000, 5000, "--improve.steps 30"),
    "svg": Budget(50_000),
    "mbpo": Budget(5000),
}
_ON_ALL_TASKS = ("mbmpo", "metrpo")
_THEIR_BUDGETS = {
    **dict.fromkeys(LARGE, Budget(60_000, 2000, horizon=200)),
    "Pendulum": Budget(50_000, 5000),
    "Reacher": Budget(50_000, 2000, "--improve.steps 30"),
    "Swimmer": Budget(160_000, 4000, horizon=500),
    **dict.fromkeys(("Hopper", "Walker2d"), Budget(60_000, 2000, horizon=500)),
}
_FOR_THE_OTHERS = ("Pendulum", "CartPole", "Reacher")
_SWINGING = ("Pendulum", "Acrobot")  # a swing takes more steps than the default plan has
_PRESETS = {
    **dict.fromkeys(("InvertedPendulum", "Reacher", "Ant", "SlimHumanoid"), "precise"),
    **dict.fromkeys(("Hopper", "Walker2d"), "recovering"),
    "Swimmer": "farsighted",
}
_PRESET_CHANGES = {"Hopper": "--improve.recent_start_share 0.5"}
# Else 3. Lower seeds had a part in choosing the budgets and presets, so they are not reported.
_FIRST_SEEDS = {"Pendulum": 0, "Swimmer": 4, "Walker2d": 4, "Hopper": 5}
_WITH_ONE_SEED = ("Ant", "SlimHumanoid")
_CURVE_POINTS = 25


def benchmarks(controls: bool = False) -> Iterator[tuple[str, str, Benchmark]]:
    """Each method, task and what to run; or the controls of those that name a preset."""
    for method in _ON_ALL_TASKS if controls else _BUDGETS:
        tasks = _FOR_THE_OTHERS + ("Acrobot",) * (method == "pets")
        for task in SMALL + LARGE if method in _ON_ALL_TASKS else tasks:
            scores = {"score": "--horizon 1000" if task in LARGE else ""}
            first = _FIRST_SEEDS.get(task, 3) if method in _ON_ALL_TASKS else 0
            seeds = range(first, first + (1 if task in _WITH_ONE_SEED else 3))
            if not controls or task in _PRESETS:
                label = method + ", default preset" * controls
                yield (
                    method,
                    task,
                    Benchmark(arguments(method, task, controls), scores, seeds, label=label),
                )


def budget_of(method: str, task: str) -> Budget:
    if method not in _ON_ALL_TASKS:
        return _BUDGETS[method]
    return _THEIR_BUDGETS.get(task, _BUDGETS[method])


def arguments(method: str, task: str, control: bool = False) -> str:
    """Those of `meta-mb train`."""
    env, budget = f"MetaMB/{task}-v0", budget_of(method, task)
    words = [method, f"--env {env} --total-steps {budget.steps} --final-episodes 0", budget.flags]
    horizon = budget.horizon or gym.spec(env).max_episode_steps or 0
    if preset := method in _ON_ALL_TASKS and not control and _PRESETS.get(task):
        words += [_PRESET_CHANGES.get(task, ""), f"--preset {preset}"]
    if method == "pets" and task in _SWINGING:
        words.append("--preset default --planner.horizon 30")
    if budget.horizon:
        words.append(f"--horizon {horizon}")
    if budget.round_steps:
        words.append(f"--collect.episodes {budget.round_steps // horizon}")
    return " ".join(filter(None, words))


def zero_action(task: str) -> float:
    """The mean return of 100 episodes of doing nothing."""
    envs = gym.make_vec(f"MetaMB/{task}-v0", 100)
    envs.reset(seed=1)
    returns, truncated = np.zeros(100), np.zeros(100, bool)
    while not truncated.all():
        _, rewards, _, truncated, _ = envs.step(np.zeros(envs.action_space.shape or ()))
        returns += rewards
    return float(returns.mean())


def curve(folder: Path) -> str:
    """Some of a run's training returns, as `steps:return` pairs."""
    rows = [row for row in read_progress(folder) if not np.isnan(row["AverageReturn"])]
    kept = np.unique(np.linspace(0, len(rows) - 1, _CURVE_POINTS).round().astype(int))
    return " ".join(f"{rows[i]['n_timesteps']:.0f}:{rows[i]['AverageReturn']:.4g}" for i in kept)


def read_rows(results: Path, method: str, task: str) -> list[dict[str, str]]:
    path = results / f"{method}-{task}.csv"
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def draw(results: Path, path: Path) -> None:
    figure, legend = Figure(figsize=(13, 8), layout="constrained"), {}
    for task, axes in zip(SMALL + LARGE, figure.subplots(3, 4).ravel(), strict=True):
        for number, method in enumerate(_BUDGETS):
            for row in read_rows(results, method, task):
                points = np.array([pair.split(":") for pair in row["curve"].split()], float)
                [legend[method]] = axes.plot(*points.T, color=f"C{number}", linewidth=1)
        axes.set(title=task, xscale="log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    figure.supxlabel("real steps")
    figure.supylabel("training return")
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=len(legend))
    figure.savefig(path, dpi=70)


def run(flags: argparse.Namespace) -> None:
    within = CONTROLS if flags.default_preset else ""
    results, runs, lock = flags.results / within, flags.runs / within, flags.runs / ".results.lock"
    for folder in (results, runs):
        folder.mkdir(parents=True, exist_ok=True)
    for task in flags.tasks:
        if not read_rows(flags.results, "zero", task):
            row = {"method": "zero action", "env": f"MetaMB/{task}-v0", "seed": 1}
            row |= {"score": round(zero_action(task), 1), "commit": commit()}
            keep(row, flags.results / f"zero-{task}.csv", lock)
    for turn in range(3):  # so that the table fills in early
        for method, task, benchmark in benchmarks(flags.default_preset):
            if (
                method not in flags.methods
                or task not in flags.tasks
                or turn >= len(benchmark.seeds)
            ):
                continue
            seed = benchmark.seeds[turn]
            folder = runs / f"{method}-{task}-{commit()}-seed{seed}"
            with contextlib.suppress(filelock.Timeout), filelock.FileLock(f"{folder}.lock", 0):
                if all(row["seed"] != str(seed) for row in read_rows(results, method, task)):
                    row = run_seed(benchmark, seed, folder)
                    keep(row | {"curve": curve(folder)}, results / f"{method}-{task}.csv", lock)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("run", "table"))
    parser.add_argument("--methods", nargs="+", choices=_BUDGETS, default=list(_BUDGETS))
    parser.add_argument("--tasks", nargs="+", choices=SMALL + LARGE, default=SMALL + LARGE)
    parser.add_argument("--default-preset", action="store_true", help="run the presets' controls")
    parser.add_argument("--runs", type=Path, default=Path("runs/mbbl"), help="for run folders")
    parser.add_argument("--results", type=Path, default=RESULTS)
    flags = parser.parse_args()
    if flags.what == "run":
        run(flags)
    else:
        draw(flags.results, _DOCS / "mbbl.png")
        runpy.run_path(str(_DOCS / "write_tables.py"), run_name="__main__")


if __name__ == "__main__":
    main()
