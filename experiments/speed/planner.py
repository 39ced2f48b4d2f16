"""PETS's time for an action, at its published size for CartPole."""

import statistics
import time
from itertools import pairwise
from typing import Any

import numpy as np

import meta_mb
from machine import matmul_gflops
from meta_mb.core.settings import ModelSettings, RefiningSettings
from meta_mb.dynamics.learner import EnsembleLearner
from meta_mb.dynamics.model import transitions_of

_MODEL = ModelSettings(members=5, hidden_sizes=(200,) * 4, max_epochs=1)
_PLANNER = RefiningSettings(samples=350, particles=20, horizon=15, rounds=5)


def measure() -> dict[str, Any]:
    rng = np.random.default_rng(0)
    with meta_mb.Environment("MetaMB/CartPole-v0") as env:
        spec, model = env.spec, meta_mb.DynamicsEnsemble(env.spec, _MODEL)
        planner = meta_mb.Planner(spec, model, _PLANNER)
        data = transitions_of(meta_mb.Sampler(env, planner).sample_random(5, rng))
    learner = EnsembleLearner(model, _MODEL, rng)
    learner.add(data, rng)
    learner.epoch(rng)
    times, state = [], None
    for obs in data["observations"][:8, None].astype(np.float32):
        start = time.perf_counter()
        *_, state = planner.step(learner.params, obs, state, planner.noise((1,), None))
        times.append(time.perf_counter() - start)
    sizes = (
        spec.observation_size + spec.action_size,
        *_MODEL.hidden_sizes,
        2 * spec.observation_size,
    )
    steps = _PLANNER.samples * _PLANNER.particles * _PLANNER.horizon * _PLANNER.rounds
    gflop = 2e-9 * steps * sum(inputs * outputs for inputs, outputs in pairwise(sizes))
    seconds, peer = statistics.median(times[1:]), matmul_gflops()  # the first call compiles
    return {
        "seconds_per_action": seconds,
        "gflop_per_action": gflop,
        "model_gflops": gflop / seconds,
        "matmul_gflops": peer,
        "share_of_numpy": gflop / seconds / peer,
    }
