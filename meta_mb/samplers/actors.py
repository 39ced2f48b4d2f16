"""Choosing actions beside the real environment, in NumPy."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from meta_mb.core import EnvSpec, Params
from meta_mb.policies import Policy
from meta_mb.policies.policy import Acted, check_actions, check_weights

Actor = Callable[[np.ndarray, np.ndarray | None], Acted]
"""It takes observations and the recurrent state."""

_thread_pools = functools.cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[Any]:
    """After a product, BLAS's threads spin on the cores that the physics needs next."""
    return _thread_pools().limit(limits=1, user_api="blas")


def policy_actor(
    policy: Policy,
    params: Params,
    rng: np.random.Generator | None,
    noisy_fractions: np.ndarray | None = None,
) -> Actor:
    """Acts deterministically without an `rng`. `Sampler.sample` explains `noisy_fractions`."""
    check_weights(params)

    def act(obs: np.ndarray, state: np.ndarray | None) -> Acted:
        noise, marks = policy.noise(obs.shape[:-1], rng), {}
        if noisy_fractions is not None and rng is not None:
            marks["explored"] = rng.random(obs.shape[:-1]) < noisy_fractions[:, None]
            noise *= marks["explored"][..., None]
        actions, extras, state = policy.step(params, obs.astype(np.float32), state, noise)
        check_actions(actions, extras)
        return actions, extras | marks, state

    return act


def random_actor(spec: EnvSpec, rng: np.random.Generator) -> Actor:
    """Acts uniformly at random."""
    center, radius = spec.action_frame()

    def act(obs: np.ndarray, state: np.ndarray | None) -> Acted:
        shape = (*obs.shape[:-1], spec.action_size)
        if spec.discrete:
            return int(spec.action_low[0]) + rng.integers(spec.action_width, size=shape), {}, state
        draw = rng.uniform(-1, 1, shape).astype(np.float32)
        return np.clip(center + radius * draw, spec.action_low, spec.action_high), {}, state

    return act
