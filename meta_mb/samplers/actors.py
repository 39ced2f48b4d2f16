"""Choosing actions beside the real environment, in NumPy."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from meta_mb.core import EnvSpec, Params
from meta_mb.policies import Policy
from meta_mb.policies.masks import masked_step
from meta_mb.policies.policy import Acted, check_actions, check_weights

Actor = Callable[[np.ndarray, np.ndarray | None, np.ndarray | None], Acted]
"""It takes observations, the recurrent state, and the options that action masks forbid."""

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

    def act(obs: np.ndarray, state: np.ndarray | None, forbidden: np.ndarray | None) -> Acted:
        noise, marks = policy.noise(obs.shape[:-1], rng), {}
        if noisy_fractions is not None and rng is not None:
            marks["explored"] = rng.random(obs.shape[:-1]) < noisy_fractions[:, None]
            noise *= marks["explored"][..., None]
        obs = obs.astype(np.float32)
        actions, extras, state = masked_step(policy, params, obs, state, noise, forbidden)
        check_actions(actions, extras)
        return actions, extras | marks, state

    return act


def random_actor(spec: EnvSpec, rng: np.random.Generator) -> Actor:
    """Acts uniformly at random."""

    def act(obs: np.ndarray, state: np.ndarray | None, forbidden: np.ndarray | None) -> Acted:
        return spec.random_actions(obs.shape[:-1], rng, forbidden), {}, state

    return act
