"""Likelihoods, divergences and entropies of action distributions.

A distribution is the dict of parameters that a policy returns: `mean` and `log_std` for a
diagonal Gaussian, or `logits` for a categorical one, whose samples are one-hot. A product of
categoricals has `factors` instead: logits as `[..., factor, option]`. Results have one entry for
each action. No other module imports TensorFlow Probability.
"""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf
import tensorflow_probability as tfp

from meta_mb.core.arrays import Array

Distribution = Mapping[str, Array]


def _normal(distribution: Distribution) -> Any:
    return tfp.distributions.Normal(distribution["mean"], tf.exp(distribution["log_std"]))


def _categorical(distribution: Distribution) -> Any:
    return tfp.distributions.Categorical(distribution["logits"])


def _each_factor(distribution: Distribution) -> Distribution:
    return {"logits": distribution["factors"]}


def log_likelihood(distribution: Distribution, sample: Array) -> Array:
    if "factors" in distribution:
        sample = tf.reshape(sample, tf.shape(distribution["factors"]))
        return tf.reduce_sum(log_likelihood(_each_factor(distribution), sample), axis=-1)
    if "logits" in distribution:  # TensorFlow's own cross-entropy has no second derivative in XLA
        return tf.reduce_sum(sample * tf.nn.log_softmax(distribution["logits"]), axis=-1)
    return tf.reduce_sum(_normal(distribution).log_prob(sample), axis=-1)


def squashed_sample(distribution: Distribution, noise: Array) -> tuple[Array, Array]:
    """tanh(u) for the Gaussian sample u = mean + std·noise, and its log-density."""
    sample = distribution["mean"] + tf.exp(distribution["log_std"]) * noise
    log_density = tfp.distributions.Normal(0.0, 1.0).log_prob(noise) - distribution["log_std"]
    log_det = tfp.bijectors.Tanh().forward_log_det_jacobian(sample)
    return tf.tanh(sample), tf.reduce_sum(log_density - log_det, axis=-1)


def kl_divergence(first: Distribution, second: Distribution) -> Array:
    """KL(first ‖ second)."""
    if "factors" in first:
        return tf.reduce_sum(kl_divergence(_each_factor(first), _each_factor(second)), axis=-1)
    if "logits" in first:
        return _categorical(first).kl_divergence(_categorical(second))
    return tf.reduce_sum(_normal(first).kl_divergence(_normal(second)), axis=-1)


def entropy(distribution: Distribution) -> Array:
    if "factors" in distribution:
        return tf.reduce_sum(entropy(_each_factor(distribution)), axis=-1)
    if "logits" in distribution:
        return _categorical(distribution).entropy()
    return tf.reduce_sum(_normal(distribution).entropy(), axis=-1)


def fisher_product(distribution: Distribution, tangent: Distribution) -> dict[str, Array]:
    """The Fisher matrix of the distribution's own parameters, times a change in them."""
    if "factors" in distribution:
        product = fisher_product(_each_factor(distribution), _each_factor(tangent))
        return {"factors": product["logits"]}
    if "logits" in distribution:
        probs, change = tf.nn.softmax(distribution["logits"]), tangent["logits"]
        return {"logits": probs * (change - tf.reduce_sum(probs * change, -1, keepdims=True))}
    return {
        "mean": tangent["mean"] * tf.exp(-2 * distribution["log_std"]),
        "log_std": 2 * tangent["log_std"],
    }
