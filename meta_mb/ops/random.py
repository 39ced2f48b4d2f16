"""Random numbers in compiled code. They depend on the key alone.

XLA's default generator is many times slower on a CPU than Philox, and its normal sampler calls
scalar trigonometry, so neither is used.
"""

import math
from collections.abc import Sequence

import tensorflow as tf

from meta_mb.core.arrays import Array


def normal_noise(shape: Sequence[int], key: Array) -> Array:
    """Standard normal numbers, within ±5.3."""
    return math.sqrt(2) * tf.math.erfinv(uniform_noise(shape, key))


def uniform_noise(shape: Sequence[int], key: Array) -> Array:
    """Uniform numbers, strictly between −1 and 1."""
    limit = 1 - 2**-23
    uniform = tf.random.stateless_uniform([math.prod(shape)], key, -limit, limit, alg="philox")
    return tf.reshape(uniform, shape)


def gumbel_noise(shape: Sequence[int], key: Array) -> Array:
    return -tf.math.log(-tf.math.log(0.5 + 0.5 * uniform_noise(shape, key)))


def as_gumbel(normal: Array) -> Array:
    """Standard Gumbel numbers of the same ranks."""
    uniform = tf.clip_by_value(tf.math.erfc(-normal / math.sqrt(2)) / 2, 2**-24, 1 - 2**-24)
    return -tf.math.log(-tf.math.log(uniform))


def uniform_integers(shape: Sequence[int], count: int, key: Array) -> Array:
    """Integers from 0 to `count` − 1."""
    return tf.random.stateless_uniform(shape, key, 0, count, tf.int32, alg="philox")
