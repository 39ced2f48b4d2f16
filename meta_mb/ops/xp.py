"""TensorFlow under NumPy's names.

Rewards, termination rules and forward passes are written once against a namespace `xp`. Beside
the simulator that is NumPy; in compiled code it is this module.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from meta_mb.core.arrays import Array

pi, inf = np.pi, np.inf
bool, int32, float32, float64 = tf.bool, tf.int32, tf.float32, tf.float64

abs, sign, floor, square, sqrt = tf.abs, tf.sign, tf.floor, tf.square, tf.sqrt
exp, log, log1p, tanh = tf.exp, tf.math.log, tf.math.log1p, tf.tanh
sin, cos, tan = tf.sin, tf.cos, tf.tan
arcsin = asin = tf.asin
arccos = acos = tf.acos
arctan = atan = tf.atan
arctan2 = atan2 = tf.atan2
power = pow = tf.pow
minimum, maximum, argmax = tf.minimum, tf.maximum, tf.argmax
logical_and, logical_or, logical_not = tf.logical_and, tf.logical_or, tf.logical_not
isfinite, isnan = tf.math.is_finite, tf.math.is_nan
sum, mean, prod = tf.reduce_sum, tf.reduce_mean, tf.reduce_prod
min, max, any, all = tf.reduce_min, tf.reduce_max, tf.reduce_any, tf.reduce_all
zeros_like, ones_like, astype = tf.zeros_like, tf.ones_like, tf.cast
stack, split, reshape = tf.stack, tf.split, tf.reshape
mod = remainder = tf.math.floormod
stop_gradient = tf.stop_gradient


class linalg:  # noqa: N801
    norm = staticmethod(tf.norm)


def asarray(value: Any, dtype: Any = None) -> Array:
    """As NumPy's, except that constants default to float32, the type of imagined states."""
    if not tf.is_tensor(value):
        value = np.asarray(value)
        if dtype is None and value.dtype != np.bool_:
            dtype = tf.float32
    return tf.convert_to_tensor(value) if dtype is None else tf.cast(value, dtype)


array = asarray


def where(condition: Array, x: Array, y: Array) -> Array:
    """As NumPy's. Plain numbers take the other branch's type, or float32."""
    dtype = next((branch.dtype for branch in (x, y) if tf.is_tensor(branch)), None)
    return tf.where(condition, asarray(x, dtype), asarray(y, dtype))


def clip(x: Array, low: Array, high: Array) -> Array:
    x = x if low is None else tf.maximum(x, low)
    return x if high is None else tf.minimum(x, high)


def logaddexp(x: Array, y: Array) -> Array:
    return y + tf.math.softplus(x - y)


def concat(arrays: Sequence[Array], axis: int = 0) -> Array:
    return tf.concat(arrays, axis)


concatenate = concat


def matmul(x: Array, matrix: Array) -> Array:
    """As NumPy's. One product for each episode has a faster gradient on a CPU than one for all."""
    if len(x.shape) == 3 and len(matrix.shape) == 2:
        matrix = tf.broadcast_to(matrix, [x.shape[0], *matrix.shape])
    return tf.matmul(x, matrix)
