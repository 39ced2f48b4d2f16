"""200 HalfCheetahs with the policy in the loop, beside Gymnasium's `SyncVectorEnv`."""

import contextlib
from typing import Any

import gymnasium as gym
import numpy as np

import meta_mb
from meta_mb.core.arrays import repeat
from meta_mb.environments.factory import make_env
from speed.timing import bare_physics, median_rates

_COPIES, _HORIZON, _ROUNDS = 200, 200, 7


def measure() -> dict[str, Any]:
    rng = np.random.default_rng(0)
    peer = gym.vector.SyncVectorEnv([lambda: make_env("HalfCheetah-v5", {})] * _COPIES)
    env = meta_mb.Environment("MetaMB/HalfCheetah-v0", horizon=_HORIZON)
    with env, contextlib.closing(peer):
        policy = meta_mb.GaussianMLPPolicy(env.spec)
        params, sampler = policy.init(rng), meta_mb.Sampler(env, policy)
        actions = sampler.sample(repeat(params, 1), 1, _COPIES, rng).actions[0].swapaxes(0, 1)

        def run_ours() -> int:
            return int(sampler.sample(repeat(params, 1), 1, _COPIES, rng).valid.sum())

        def run_peer() -> int:  # the same policy acts, but nothing is stored
            obs: Any = peer.reset(seed=int(rng.integers(2**31)))[0]
            for _ in range(_HORIZON):
                noise = rng.standard_normal((_COPIES, env.spec.action_size), np.float32)
                obs = peer.step(policy.act(params, obs.astype(np.float32), noise)[0])[0]
            return _COPIES * _HORIZON

        physics = bare_physics(actions)
        ours, theirs, bare = median_rates(run_ours, run_peer, physics, rounds=_ROUNDS)
    return {
        "steps_per_second": ours,
        "sync_vector_env_steps_per_second": theirs,
        "ratio": ours / theirs,
        "physics_alone_ratio": bare / theirs,
    }
