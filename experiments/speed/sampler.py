"""200 HalfCheetahs with the policy in the loop, beside Gymnasium's `SyncVectorEnv`."""

import contextlib
import statistics
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

import meta_mb
from meta_mb.core.arrays import repeat
from meta_mb.environments.making import make_env

_COPIES, _HORIZON, _ROUNDS = 200, 200, 5


def measure() -> dict[str, Any]:
    rng = np.random.default_rng(0)
    peer = gym.vector.SyncVectorEnv([lambda: make_env("HalfCheetah-v5", {})] * _COPIES)
    env = meta_mb.Environment("MetaMB/HalfCheetah-v0", horizon=_HORIZON)
    with env, contextlib.closing(peer):
        policy = meta_mb.GaussianMLPPolicy(env.spec)
        params, sampler = policy.init(rng), meta_mb.Sampler(env, policy)
        env.batch(_COPIES)

        def run_ours() -> None:
            sampler.sample(repeat(params, 1), 1, _COPIES, rng)

        def run_peer() -> None:  # the same policy acts, but nothing is stored
            obs: Any = peer.reset(seed=int(rng.integers(2**31)))[0]
            for _ in range(_HORIZON):
                noise = rng.standard_normal((_COPIES, env.spec.action_size), np.float32)
                obs = peer.step(policy.act(params, obs.astype(np.float32), noise)[0])[0]

        # The two take turns, so that a slow spell of the machine hits both.
        rates = [(_rate(run_ours), _rate(run_peer)) for _ in range(_ROUNDS)]
    ours, theirs = map(statistics.median, zip(*rates, strict=True))
    return {
        "steps_per_second": ours,
        "sync_vector_env_steps_per_second": theirs,
        "ratio": ours / theirs,
    }


def _rate(run: Callable[[], None]) -> float:
    start = time.perf_counter()
    run()
    return _COPIES * _HORIZON / (time.perf_counter() - start)
