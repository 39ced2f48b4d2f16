"""Statistics that ignore padding, whatever it holds."""

import tensorflow as tf

from meta_mb.core.arrays import Array


def _aligned(valid: Array, x: Array) -> Array:
    return tf.reshape(valid, [*valid.shape, *[1] * (len(x.shape) - len(valid.shape))])


def masked(x: Array, valid: Array) -> Array:
    """`x` with zeros for padding. The axes of `valid` are the first axes of `x`."""
    return tf.where(_aligned(valid, x), x, tf.zeros([], x.dtype))


def masked_mean(x: Array, valid: Array) -> Array:
    """The mean over the axes of `valid`; 0 if nothing is valid."""
    count = tf.maximum(tf.reduce_sum(tf.cast(valid, x.dtype)), 1)
    return tf.reduce_sum(masked(x, valid), range(len(valid.shape))) / count


def moments(x: Array, valid: Array) -> tuple[Array, Array]:
    """The mean, and a standard deviation that is safe to divide by even if `x` is constant."""
    mean = masked_mean(x, valid)
    std = tf.sqrt(masked_mean(tf.square(x - mean), valid))
    return mean, tf.maximum(std, 1e-12 + 1e-5 * tf.abs(mean))


def percentile_range(x: Array, valid: Array) -> Array:
    """From the 5th percentile of the valid entries to the 95th. There must be some."""
    valid = tf.broadcast_to(_aligned(valid, x), x.shape)
    ordered = tf.sort(tf.reshape(tf.where(valid, x, x.dtype.max), [-1]))
    count = tf.reduce_sum(tf.cast(valid, tf.int32))
    # With plain indexing, XLA would compile anew for each mask.
    return tf.gather(ordered, count - 1 - count // 20) - tf.gather(ordered, count // 20)


def standardize(x: Array, valid: Array) -> Array:
    """`x` with mean 0 and standard deviation 1 over its valid entries, and zeros elsewhere."""
    mean, std = moments(x, valid)
    return masked((x - mean) / std, valid)
