"""Likelihoods, divergences and entropies of action distributions.

A distribution is the dict of parameters that a policy returns: `mean` and `log_std` for a
diagonal Gaussian. Results have one entry for each action. No other module imports
TensorFlow Probability.
"""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf
import tensorflow_probability as tfp

from meta_mb.core.arrays import Array

Distribution = Mapping[str, Array]


def _normal(distribution: Distribution) -> Any:
    return tfp.distributions.Normal(distribution["mean"], tf.exp(distribution["log_std"]))


def log_likelihood(distribution: Distribution, sample: Array) -> Array:
    return tf.reduce_sum(_normal(distribution).log_prob(sample), axis=-1)


def kl_divergence(first: Distribution, second: Distribution) -> Array:
    """KL(first ‖ second)."""
    return tf.reduce_sum(_normal(first).kl_divergence(_normal(second)), axis=-1)


def entropy(distribution: Distribution) -> Array:
    return tf.reduce_sum(_normal(distribution).entropy(), axis=-1)


def fisher_product(distribution: Distribution, tangent: Distribution) -> dict[str, Array]:
    """The Fisher matrix of the distribution's own parameters, times a change in them."""
    return {
        "mean": tangent["mean"] * tf.exp(-2 * distribution["log_std"]),
        "log_std": 2 * tangent["log_std"],
    }
