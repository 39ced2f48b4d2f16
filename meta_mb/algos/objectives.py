"""The parts that policy-gradient objectives share. Batches are one task's."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from meta_mb.core import Params, RunError, Trajectories
from meta_mb.core.arrays import Array
from meta_mb.ops import distributions, xp
from meta_mb.ops.distributions import Distribution
from meta_mb.ops.masked import masked, masked_mean
from meta_mb.policies import Policy


def action_distribution(policy: Policy, params: Params, batch: Trajectories) -> Distribution:
    """The policy's distribution at each step. A recurrent one goes through each row in order."""
    obs = masked(tf.cast(batch.observations, next(iter(params.values())).dtype), batch.valid)
    if policy.recurrent:
        steps = tf.transpose(obs, [1, 0, 2])
        state = policy.first_state(params, steps[0], xp)
        before = tf.zeros_like(policy.remember(params, steps[0], state, xp)[0]), state
        features, _ = tf.scan(
            lambda last, x: policy.remember(params, x, last[1], xp), steps, before
        )
        obs = tf.transpose(features, [1, 0, 2])
    return policy.distribution(params, obs, xp)


def log_likelihoods(distribution: Distribution, batch: Trajectories) -> Array:
    """log π(aₜ|sₜ) of the batch's samples."""
    return distributions.log_likelihood(distribution, masked(batch.extras["sample"], batch.valid))


def advantages(batch: Trajectories) -> Array:
    """The batch's advantages, with zeros for padding."""
    return masked(batch.extras["advantages"], batch.valid)


def log_ratios(distribution: Distribution, batch: Trajectories) -> Array:
    """Each step's log(π/π_old), where π_old drew the batch. Zeros for padding."""
    old = _as_drawn(distribution, batch)
    return masked(log_likelihoods(distribution, batch) - log_likelihoods(old, batch), batch.valid)


def mean_kl(distribution: Distribution, batch: Trajectories) -> Array:
    """The mean of KL(π_old ‖ π)."""
    old = _as_drawn(distribution, batch)
    return masked_mean(distributions.kl_divergence(old, distribution), batch.valid)


def _as_drawn(like: Distribution, batch: Trajectories) -> Distribution:
    return {name: masked(batch.extras[name], batch.valid) for name in like}


def with_gradient(
    objective: Callable[[], tuple[Array, Any]], weights: Params
) -> tuple[Params, tuple[Array, Any]]:
    """The gradient of the first of the objective's two results, and both results."""
    with tf.GradientTape() as tape:
        tape.watch(weights)
        results = objective()
    return tape.gradient(results[0], weights), results


def mean_gradient(per_task: Params) -> Params:
    """Average gradients over their task axis. One that is not finite ends the run."""
    gradient = {name: np.mean(value, axis=0) for name, value in per_task.items()}
    if not all(np.isfinite(value).all() for value in gradient.values()):
        raise RunError(
            "the policy gradient became NaN or infinite. Look for huge rewards or observations, "
            "or lower the step sizes."
        )
    return gradient
