"""Makes this folder's fixtures with the code of a release: python make.py CHECKOUT

CHECKOUT is a checkout of commit 8ea54bd after `make install`. `names.txt` is not generated.
"""

import contextlib
import csv
import io
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

HERE = Path(__file__).resolve().parent
BLOCK = re.compile(r"(?s)(?:as\s`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```")
COMMANDS = "train resume eval play collect diagnose check-env sweep plot report list"
XLA_FLAGS = (  # as in the tests
    "--xla_backend_optimization_level=0 "
    "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters"
)
SWEEP = {
    "grid": {"algo.step_size": [0.05, 0.1]},
    "method": "ars",
    "env": "Pendulum-v1",
    "horizon": 20,
    "final_episodes": 2,
    "out": "sweep",
    "jobs": 1,
    "quiet": True,
}


def recipes():
    """By name: a method, its settings, its steps, and the total that it is then resumed to."""
    import support as tiny

    pendulum = {"env": "Pendulum-v1", "horizon": 20}
    learned = {"model": tiny.TINY_MODEL | {"reward": "learned"}}
    few_trials = {"trials": {"count": 10, "least_noisy_share": 0.5}}
    point = {"env": "MetaMB/Point2D-v0", "horizon": 10, "tasks": {"count": 3, "episodes": 5}}
    point |= {"adaptation": {"step_size": 0.1, "learn_step_sizes": True}}
    demos = {"demos": "episodes.npz"}
    return {
        "gaussian": ("ppo", tiny.TINY_GRADIENT | pendulum, 700, 1100),
        "categorical": ("a2c", tiny.TINY_GRADIENT | {"env": "CartPole-v1"}, 700, 1100),
        "rl2": ("rl2", tiny.TINY_RL2 | few_trials, 120, 240),
        "recorded": ("sac", tiny.TINY_SAC | {"record": True}, 260, 390),
        "mbmpo": ("mbmpo", tiny.TINY | tiny.SLIDER, 400, 500),
        "pets": ("pets", tiny.TINY_PLANNER | learned, 200, 300),
        "promp": ("promp", tiny.TINY_MAML | point, 600, 1200),
        "curriculum": ("curriculum", tiny.TINY_CURRICULUM, 800, 1000),
        "gail": ("gail", tiny.TINY_GAIL | pendulum | demos, 700, 1100),
        "dreamer": ("dreamer", tiny.TINY_DREAMER, 260, 390),
        "efficientzero": ("efficientzero", tiny.TINY_ZERO, 400, 600),
        "ars": ("ars", tiny.SLIDER | {"algo": {"directions": 4}}, 300, 600),
        "mbpo": ("mbpo", tiny.TINY_MODEL_REPLAY, 206, 309),
    }


def rows(run):
    """A run's table, without timings, memory and empty cells."""
    with Path(run, "progress.csv").open() as file:
        return [
            {name: float(x) for name, x in row.items() if x and not re.search("Time|Memory", name)}
            for row in csv.DictReader(file)
        ]


def actions(policy, observations):
    """Its deterministic actions at each step, for which it keeps its state."""
    state, found = None, []
    for batch in observations:
        action, state = policy.predict(batch, state, deterministic=True)
        found.append(action.tolist())
    return found


def command(*words):
    """Run `python -m meta_mb` in this process, and return what it printed."""
    with mock.patch.object(sys, "argv", ["meta-mb", *words]):
        try:
            with contextlib.redirect_stdout(output := io.StringIO()):
                runpy.run_module("meta_mb", run_name="__main__")
        except SystemExit as end:
            if end.code:
                raise AssertionError(f"{words} ended with code {end.code}") from None
    return output.getvalue()


def flags(*words):
    return sorted(set(re.findall(r"(?m)(?:^  |, )(--[\w.-]+)", command(*words, "--help"))))


def _behaviour(name):
    import gymnasium as gym
    import numpy as np

    import meta_mb

    policy, is_advised = meta_mb.load_policy(name), name in ("curriculum", "student.npz")
    shape = 3, 4, policy.policy.spec.observation_size
    drawn = np.random.default_rng(0).uniform(-1, 1, shape).round(2)
    if name in ("recorded", "mbmpo", "pets", "dreamer", "efficientzero", "ars", "mbpo"):
        drawn[..., 1] = 7  # as always on a Slider; or the actions would be at their bounds
    observations = drawn.tolist()
    if is_advised:
        env = meta_mb.Advised.for_policy(policy, gym.make("Corridor-v0"))
        seen = [env.reset(seed=seed)[0] for seed in range(12)]
        observations = json.loads(json.dumps(seen, default=lambda x: x.tolist()))
    return {"observations": observations, "actions": actions(policy, observations)}


def _runs():
    """Make the runs in the current folder. Returns what the release does with them."""
    import meta_mb

    expected = {"runs": {}, "policies": {}}
    for name, (method, settings, steps, total) in recipes().items():
        settings = settings | {"total_steps": steps, "evaluation": {"every": steps, "episodes": 2}}
        meta_mb.train(method, out=name, quiet=True, **settings)
        expected["policies"][name] = _behaviour(name)
        if name == "gaussian":
            meta_mb.collect(name, "episodes.npz", episodes=5, stochastic=True)
        with tempfile.TemporaryDirectory() as scratch:
            copy = shutil.copytree(name, Path(scratch, name))
            meta_mb.resume(copy, total, quiet=True)
            expected["runs"][name] = {"total": total, "later": rows(copy)[len(rows(name)) :]}
    meta_mb.adapt("promp", task=[0.4, -0.2], steps=1).save("adapted.npz")
    meta_mb.load_policy("curriculum").student().save("student.npz")
    for name in ("adapted.npz", "student.npz"):
        expected["policies"][name] = _behaviour(name)

    # The sweep is left with one run that has ended, and one that has not.
    [first, second] = (row["run"] for row in meta_mb.sweep(total_steps=600, **SWEEP))
    meta_mb.resume(first, 2000, quiet=True)
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree("sweep", Path(scratch, "sweep"))
        with contextlib.chdir(scratch):
            summary = meta_mb.sweep(total_steps=2000, **SWEEP)
            expected["sweep"] = {"total": 2000, "rows": {x: rows(x) for x in (first, second)}}
            expected["sweep"]["scores"] = [row["score"] for row in summary]
    return expected


def _interface():
    """Each command's flags, each method's settings and presets, and the registered tasks."""
    import meta_mb
    from meta_mb.core import METHODS

    with meta_mb.Environment("Pendulum-v1") as env:
        settings = {name: x.defaults(env.spec).to_json() for name, x in METHODS.items()}
    return {
        "flags": {name: flags(name) for name in COMMANDS.split()},
        "settings": settings,
        "presets": {name: list(x.presets) for name, x in METHODS.items()},
        "list": {"tasks": re.findall(r"MetaMB/\S+", command("list"))},
    }


def _write_json(name, content):
    """With one line for each entry of each part."""
    parts = (
        f"{json.dumps(part)}: {{\n"
        + ",\n".join(f" {json.dumps(key)}: {json.dumps(x)}" for key, x in entries.items())
        + "\n}"
        for part, entries in content.items()
    )
    (HERE / name).write_text("{" + ",\n".join(parts) + "}\n")


def make(checkout):
    for folder in ("files", "examples"):
        shutil.rmtree(HERE / folder, ignore_errors=True)
        (HERE / folder).mkdir()
    for page in (checkout / "README.md", *checkout.glob("docs/**/*.md")):
        if blocks := [match[0] for match in BLOCK.finditer(page.read_text())]:
            (HERE / "examples" / f"{page.stem}.txt").write_text("\n\n".join(blocks) + "\n")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        _write_json("interface.json", _interface())
        _write_json("expected.json", _runs())
        needless = shutil.ignore_patterns("*.png", "tensorboard", "*.lock")
        shutil.copytree(scratch, HERE / "files", ignore=needless, dirs_exist_ok=True)


if __name__ == "__main__":
    checkout = Path(sys.argv[1]).resolve()
    if Path(sys.prefix) == checkout / ".venv":
        make(checkout)
    else:
        variables = os.environ | {"PYTHONPATH": str(checkout / "tests"), "XLA_FLAGS": XLA_FLAGS}
        subprocess.run(
            [checkout / ".venv/bin/python", __file__, checkout], env=variables, check=True
        )
