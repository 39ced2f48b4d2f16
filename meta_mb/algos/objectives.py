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
    """The policy's distribution at each of the batch's observations."""
    dtype = next(iter(params.values())).dtype
    return policy.distribution(params, masked(tf.cast(batch.observations, dtype), batch.valid), xp)


def log_likelihoods(distribution: Distribution, batch: Trajectories) -> Array:
    """log π(aₜ|sₜ) of the batch's samples."""
    return distributions.log_likelihood(distribution, masked(batch.extras["sample"], batch.valid))


def advantages(batch: Trajectories) -> Array:
    """The batch's advantages, with zeros for padding."""
    return masked(batch.extras["advantages"], batch.valid)


def compare(distribution: Distribution, batch: Trajectories) -> tuple[Array, Array]:
    """Each step's ratio π/π_old, and the mean of KL(π_old ‖ π), where π_old drew the batch."""
    old = {name: masked(batch.extras[name], batch.valid) for name in distribution}
    log_ratio = log_likelihoods(distribution, batch) - log_likelihoods(old, batch)
    kl = masked_mean(distributions.kl_divergence(old, distribution), batch.valid)
    return tf.exp(masked(log_ratio, batch.valid)), kl


def with_gradient(
    objective: Callable[[Params], tuple[Array, Any]], policy: Policy, params: Params
) -> tuple[Params, tuple[Array, Any]]:
    """The gradient of the first of the objective's two results, and both results."""
    weights = policy.trainable(params)
    with tf.GradientTape() as tape:
        tape.watch(weights)
        results = objective(params)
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
