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
    limit = 1 - 2**-23
    uniform = tf.random.stateless_uniform([math.prod(shape)], key, -limit, limit, alg="philox")
    return tf.reshape(math.sqrt(2) * tf.math.erfinv(uniform), shape)


def uniform_integers(shape: Sequence[int], count: int, key: Array) -> Array:
    """Integers from 0 to `count` − 1."""
    return tf.random.stateless_uniform(shape, key, 0, count, tf.int32, alg="philox")
