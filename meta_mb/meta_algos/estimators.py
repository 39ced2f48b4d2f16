"""Inner objectives, by step of one task's `[row, time]` batch.

All have the policy gradient as their first derivative. A meta-gradient also needs the second, in
which they differ. With ℓₜ = log π(aₜ|sₜ), the terms that each puts beside Aₜ are:

    likelihood   ∇²ℓₜ
    lvc          ∇²ℓₜ + ∇ℓₜ∇ℓₜᵀ
    dice         ∇²ℓₜ + ∇ℓₜ∇ℓₜᵀ + Σₖ₌₀..ₜ₋₁ (∇ℓₜ∇ℓₖᵀ + ∇ℓₖ∇ℓₜᵀ), which is the true one
"""

import tensorflow as tf

from meta_mb.algos.objectives import advantages, log_likelihoods, log_ratios
from meta_mb.core import Trajectories
from meta_mb.core.arrays import Array
from meta_mb.ops.distributions import Distribution


def likelihood(distribution: Distribution, batch: Trajectories) -> Array:
    """log π · A, as in MAML (Finn et al. 2017)."""
    return log_likelihoods(distribution, batch) * advantages(batch)


def lvc(distribution: Distribution, batch: Trajectories) -> Array:
    """π/π_old · A: the low-variance curvature estimator (Rothfuss et al. 2019)."""
    return tf.exp(log_ratios(distribution, batch)) * advantages(batch)


def dice(distribution: Distribution, batch: Trajectories) -> Array:
    """(wₜ − wₜ₋₁) · Aₜ, where wₜ is the product of π/π_old up to step t.

    If Aₜ is the return from t, summing by parts gives DiCE's Σ wₜ·rₜ (Foerster et al. 2018).
    """
    steps = log_ratios(distribution, batch)
    earlier = tf.cumsum(steps, axis=1, exclusive=True)
    return (tf.exp(earlier + steps) - tf.exp(earlier)) * advantages(batch)


ESTIMATORS = {"likelihood": likelihood, "lvc": lvc, "dice": dice}
