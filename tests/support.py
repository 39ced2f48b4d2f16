"""What several test files share."""

import json
import multiprocessing
import os
import shlex
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from meta_mb.core import METHODS, EnvSpec, Trajectories
from meta_mb.core.arrays import flatten
from meta_mb.core.settings import (
    ModelBasedSettings,
    ModelReplaySettings,
    OfflineSettings,
    PolicyGradientSettings,
)
from meta_mb.methods.bc.config import BCSettings
from meta_mb.methods.curriculum.config import CurriculumSettings
from meta_mb.methods.dhmbpo.config import DHMBPORunSettings, MetaDHMBPOSettings
from meta_mb.methods.dreamer.config import DreamerSettings
from meta_mb.methods.efficientzero.config import EfficientZeroSettings
from meta_mb.methods.gail.config import GAILSettings
from meta_mb.methods.maml.config import MAMLSettings, ProMPRunSettings, VPGMAMLSettings
from meta_mb.methods.mb_ars.config import MBARSSettings
from meta_mb.methods.mpc.config import RSSettings
from meta_mb.methods.pearl.config import PEARLRunSettings
from meta_mb.methods.policy_gradient.config import TRPORunSettings, VPGRunSettings
from meta_mb.methods.random_search.config import SearchRunSettings
from meta_mb.methods.rl2.config import RL2Settings
from meta_mb.methods.sac.config import SACRunSettings
from meta_mb.runs import read_progress, read_snapshot
from toy_lessons import demos_file
from toy_logs import slider_log

ROOT = Path(__file__).parent.parent
# These pages of the manual are followed from top to bottom, with real runs.
FOLLOWED_PAGES = ("tutorial", "extending", "usage", "architecture", "networks", "meta-testing")
FOLLOWED_PAGES += ("methods/rl2", "adapting", "offline")
HOSTILE = "_$x^$ <script>document.title='run'</script>"
TINY = {
    "final_episodes": 2,
    "policy": {"hidden_sizes": [8]},
    "collect": {"episodes": 5},
    "model": {"members": 2, "hidden_sizes": [16], "max_epochs": 2, "epoch_steps": 100},
    "improve": {
        "tasks": 2,
        "rollouts": 10,
        "steps": 8,
        "rivals": 1,
        "rival_gap": 20,
        "rival_steps": 2,
    },
}
TINY_MODEL = TINY["model"]
DOORS = {"env": "toy_envs:Doors-v0", "final_episodes": 2}
TINY_MAML = DOORS | {
    "total_steps": 15_000,
    "policy": {"hidden_sizes": [16]},
    "tasks": {"count": 3, "episodes": 20},
    "adaptation": {"step_size": 1, "learn_step_sizes": False},
}
TINY_RL2 = DOORS | {
    "total_steps": 48_000,
    "policy": {"hidden_sizes": [], "cell_size": 16},
    "trials": {"count": 100, "least_noisy_share": 0.5},
    "algo": {"learning_rate": 0.01},
}
SLIDER = {"env": "toy_envs:Slider-v0", "final_episodes": 2, "evaluation": {"every": 700}}
TINY_GRADIENT = SLIDER | {
    "total_steps": 12_000,
    "policy": {"hidden_sizes": [8]},
    "sampling": {"copies": 8, "segment": 23, "rounds": 2},  # so that snapshots cut episodes
    "advantages": {"discount": 0.9},  # so small a value network cannot look far past 20 steps
    "value": {"hidden_sizes": [8], "epochs": 2, "minibatch_size": 64},
}
TINY_SAC = SLIDER | {
    "total_steps": 1500,
    "policy": {"hidden_sizes": [16]},
    "sampling": {"segment": 13, "rounds": 10},
    "replay": {
        "warm_up": 100,
        "minibatch_size": 32,
        "capacity": 400,
        "n_steps": 3,
        "priority_power": 0.5,
    },
    "algo": {"hidden_sizes": [16], "learning_rate": 0.01, "discount": 0.8, "target_rate": 0.05},
}
TINY_PLANNER = SLIDER | {
    "total_steps": 300,
    "collect": {"episodes": 5},
    "model": TINY_MODEL,
    "planner": {"horizon": 4, "samples": 20, "particles": 2},
}
TINY_MODEL_REPLAY = SLIDER | {
    "total_steps": 1200,
    "policy": {"hidden_sizes": [16]},
    "sampling": {"segment": 103, "rounds": 1},
    "replay": {"warm_up": 100, "minibatch_size": 32, "updates_per_step": 1},
    "model": TINY_MODEL | {"elites": 1, "reward": "learned"},
    "algo": {"hidden_sizes": [16], "learning_rate": 0.01, "discount": 0.8, "target_rate": 0.05},
}
TINY_DHMBPO = SLIDER | {
    "total_steps": 900,
    "policy": {"hidden_sizes": []},
    "sampling": {"segment": 103},
    "replay": {"warm_up": 100, "minibatch_size": 32},
    "model": TINY_MODEL | {"epoch_steps": 50, "termination_sizes": []},
    "distribution": {"horizon": 3, "rollouts": 16, "capacity": 200},
    "algo": {"hidden_sizes": [16], "critics": 3, "horizon": 1, "discount": 0.8}
    | {"learning_rate": 0.01, "critic_rate": 0.01, "target_rate": 0.05, "temperature": 0.01},
}
TARGETS = {"env": "toy_envs:Targets-v0", "final_episodes": 2}
TINY_CONTEXT = {"context_size": 2, "context_hidden_sizes": [16], "context_draws": 4}
TINY_CONTEXT |= {"hidden_sizes": [32], "learning_rate": 0.01, "context_memory": 4}
TINY_META_DHMBPO = TINY_DHMBPO | TARGETS | {"total_steps": 1200, "policy": {"hidden_sizes": [16]}}
TINY_META_DHMBPO["model"] = (
    TINY_DHMBPO["model"] | TINY_CONTEXT | {"max_epochs": 3, "epoch_steps": 250}
)
# A smaller encoder cannot always tell the targets apart from near the middle.
TINY_META_DHMBPO["model"]["context_hidden_sizes"] = [32, 32]
TINY_META_DHMBPO["replay"] = {"warm_up": 300, "minibatch_size": 32}
TINY_PEARL = TARGETS | {
    "total_steps": 2400,
    "policy": {"hidden_sizes": [16]},
    "tasks": {"count": 8, "visits": 4},
    "algo": {"hidden_sizes": [32], "encoder_sizes": [16], "latent_size": 2, "context_size": 8}
    | {"meta_batch": 8, "minibatch_size": 32, "learning_rate": 0.01, "discount": 0.7}
    | {"target_rate": 0.05, "updates_per_step": 1},
}
TINY_OFFLINE = SLIDER | {
    "data": slider_log(1),
    "total_steps": 1200,
    "policy": {"hidden_sizes": [16]},
    "sampling": {"rounds": 4},
    "replay": {"minibatch_size": 32},
    "model": TINY_MODEL | {"epoch_passes": None, "max_epochs": 20},  # its only fit
    "algo": {"hidden_sizes": [16], "learning_rate": 0.01, "discount": 0.8, "target_rate": 0.05},
}
TINY_BC = TINY_OFFLINE | {"data": slider_log(5), "algo": {"schedule_steps": 1200}}
TINY_MB_ARS = {
    **TINY,
    **SLIDER,
    "total_steps": 500,
    "improve": {"steps": 8},
    "algo": {"directions": 2, "step_size": 0.1},
}
TINY_CURRICULUM = {
    "env": "toy_lessons:Corridor-v0",
    "total_steps": 4000,
    "final_episodes": 2,
    "evaluation": {"every": 1000},
    "policy": {"hidden_sizes": [], "cell_size": 8},
    "encoder": {"size": 16, "reward_input": "predicted", "predictor_size": 4},
    "sampling": {"copies": 16, "segment": 7},
    "curriculum": {"episodes": 50, "test_episodes": 10, "success": 0.9, "student_success": 0.9},
    "algo": {"learning_rate": 0.01, "minibatch_size": 56},
    "distillation": {"learning_rate": 0.01, "minibatch_size": 56, "replays": 2, "capacity": 700},
}
TINY_GAIL = TINY_GRADIENT | {
    "demos": demos_file(),
    "algo": {"learning_rate": 0.01},
    "discriminator": {"hidden_sizes": [16], "learning_rate": 0.01, "minibatch_size": 64},
}
TINY_LATENT = SLIDER | {
    "total_steps": 1200,
    "evaluation": {"every": 700, "episodes": 2},
    "sampling": {"copies": 2, "segment": 13, "rounds": 5},
    "replay": {"warm_up": 100, "minibatch_size": 16, "capacity": 400, "block": 2},
}
TINY_ZERO = TINY_LATENT | {
    "total_steps": 2400,
    "policy": {"hidden_sizes": [16], "latent_size": 8, "stack": 2, "action_repeat": 2},
    "search": {"simulations": 6, "candidates": 4},
    "algo": {"learning_rate": 0.01, "discount": 0.8, "unroll": 2, "n_steps": 2, "reanalysed": 3},
}
TINY_DREAMER = TINY_LATENT | {
    "policy": {"hidden_sizes": [16], "memory_size": 8, "groups": 4, "classes": 4},
    "algo": {"learning_rate": 0.01, "discount": 0.8, "sequence_length": 4, "horizon": 4}
    | {"actor_rate_share": 0.3},  # at the model's high rate, it can stick at the action's bound
}

# By kind of settings: a quick run, and a noisy return that the untrained policy is far from.
TRIALS = {
    CurriculumSettings: (TINY_CURRICULUM, 0.8),
    EfficientZeroSettings: (TINY_ZERO, -12),
    DreamerSettings: (TINY_DREAMER, -15),
    GAILSettings: (TINY_GAIL, -12),
    RSSettings: (TINY_PLANNER, -15),
    MetaDHMBPOSettings: (TINY_META_DHMBPO, -7),
    PEARLRunSettings: (TINY_PEARL, -7),
    BCSettings: (TINY_BC, -12),
    OfflineSettings: (TINY_OFFLINE, -11),
    DHMBPORunSettings: (TINY_DHMBPO, -12),
    ModelReplaySettings: (TINY_MODEL_REPLAY, -12),
    MBARSSettings: (TINY_MB_ARS, -12),
    ModelBasedSettings: (TINY | {"env": "toy_envs:Slider-v0", "total_steps": 800}, -12),
    MAMLSettings: (TINY_MAML, 2.4),
    ProMPRunSettings: (TINY_MAML | {"algo": {"learning_rate": 0.01}}, 2.4),
    VPGMAMLSettings: (TINY_MAML | {"total_steps": 36_000, "algo": {"learning_rate": 0.01}}, 2.4),
    RL2Settings: (TINY_RL2, 2.4),
    TRPORunSettings: (TINY_GRADIENT, -12),
    # Larger plain steps can leave the mean stuck beyond the action's bound.
    VPGRunSettings: (TINY_GRADIENT | {"total_steps": 30_000, "algo": {"learning_rate": 0.01}}, -12),
    PolicyGradientSettings: (TINY_GRADIENT | {"algo": {"learning_rate": 0.02}}, -12),
    SACRunSettings: (TINY_SAC, -12),
    SearchRunSettings: (SLIDER | {"total_steps": 20_000, "algo": {"step_size": 0.1}}, -12),
}


def trial(method):
    return next(x for kind, x in TRIALS.items() if issubclass(METHODS[method].settings, kind))


def example_of(layout):
    """An observation of plain lists, for a layout of arrays."""
    if "parts" in layout:
        return {key: example_of(part) for key, part in layout["parts"]}
    return np.linspace(-1, 1, np.prod(layout["box"])).reshape(layout["box"]).tolist()


def apart(function, *arguments, **options):
    """Call a function in a new process that has TensorFlow loaded already."""
    context = multiprocessing.get_context("forkserver")
    trainers = {method.trainer.partition(":")[0] for method in METHODS.own.values()}
    context.set_forkserver_preload([*sorted(trainers), "meta_mb.api.training", "matplotlib.figure"])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *arguments, **options).result()


def python(*arguments, variables=None, **options):
    """Start Python in a new process that can import the toy environments."""
    variables = {**os.environ, "PYTHONPATH": str(ROOT / "tests"), **(variables or {})}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)], env=variables, **pipes, **options
    )


def finish(process, code=0):
    """Wait for a process, check its exit code, and return its two outputs."""
    try:
        out, err = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == code, err
    return out, err


def repeatable_rows(run):
    """The log without timings and memory. An empty cell is None."""
    return [
        {
            k: None if np.isnan(x) else x
            for k, x in row.items()
            if "Time" not in k and "Memory" not in k
        }
        for row in read_progress(run)
    ]


def assert_same_run(first, second):
    assert repeatable_rows(first) == repeatable_rows(second)
    np.testing.assert_equal(*(flatten(read_snapshot(run).arrays) for run in (first, second)))


def make_spec(observations=3, actions=2, horizon=5, **rules):
    bound = np.ones(actions, np.float32)
    return EnvSpec(observations, -bound, bound, horizon, **rules)


def random_batch(policy, params, rng, tasks=2, rows=3, steps=5, dtype=np.float32):
    """Made-up episodes of unequal length, drawn by the policy, with random advantages."""
    shape, spec = (tasks, rows, steps), policy.spec
    obs = rng.standard_normal((*shape, spec.observation_size)).astype(dtype)
    noise = policy.noise(shape, rng).astype(dtype)
    actions, extras = policy.act(params, obs, noise)
    last = rng.integers(1, steps, (tasks, rows, 1))
    ends = np.arange(steps) == last
    return Trajectories(
        observations=obs,
        actions=actions,
        rewards=rng.standard_normal(shape).astype(dtype),
        next_observations=np.roll(obs, -1, axis=2),
        terminated=ends & (last < steps - 1),
        truncated=ends & (last == steps - 1),
        valid=np.arange(steps) <= last,
        extras={**extras, "advantages": rng.standard_normal(shape).astype(dtype)},
    )


def with_padding(batch, steps):
    """The same episodes with more padding, all of which holds NaN."""

    def pad(x):
        x = np.asarray(x)
        if x.dtype != bool:
            x = np.where(batch.valid.reshape(*batch.valid.shape, *[1] * (x.ndim - 3)), x, np.nan)
        widths = [(0, steps if axis == 2 else 0) for axis in range(x.ndim)]
        return np.pad(x, widths, constant_values=False if x.dtype == bool else np.nan)

    return Trajectories(*map(pad, batch[:-1]), {k: pad(x) for k, x in batch.extras.items()})


def one_task(batch):
    """The first task of a batch, or of a list of batches, as tensors."""
    import tensorflow as tf  # not at the top, where it would hold up every start of pytest

    return tf.nest.map_structure(lambda x: tf.constant(x[0]), batch)


def log_likelihood(policy, params, batch):
    """Of a diagonal Gaussian, written out."""
    normal = policy.distribution(params, batch.observations)
    z = (batch.extras["sample"] - normal["mean"]) / np.exp(normal["log_std"])
    return np.sum(-0.5 * z**2 - normal["log_std"] - 0.5 * np.log(2 * np.pi), -1)


def slope(function, params, direction, step=1e-6):
    """The derivative of a function of parameters along a direction, by central differences."""

    def at(distance):
        return function({**params, **{k: params[k] + distance * x for k, x in direction.items()}})

    return (at(step) - at(-step)) / (2 * step)


def dot(first, second):
    return sum(float(np.vdot(first[name], second[name])) for name in first)


def write_run(name, points, **settings):
    Path(name).mkdir(parents=True)
    params = {"format_version": 1, "method": "ppo", "env": "A-v0", "seed": 0} | settings
    Path(name, "params.json").write_text(json.dumps(params))
    lines = [f"{x},{y},{x / 10}\n" for x, y in points]
    Path(name, "progress.csv").write_text("".join(["n_timesteps,AverageReturn,Time\n", *lines]))


def commands(script):
    return [shlex.split(line, comments=True) for line in script.replace("\\\n", " ").splitlines()]


def run_blocks(blocks, command):
    """Do what a page's code blocks say. `command` gets the words after each `meta-mb`."""
    for file, language, text in blocks:
        if file:
            Path(file).write_text(text)
        elif language == "python":
            exec(text, {"__name__": "example"})
        else:
            for program, *words in commands(text):
                if program == "echo":
                    Path(words[-1]).write_text(words[0])
                else:
                    assert program == "meta-mb"
                    command(words)
