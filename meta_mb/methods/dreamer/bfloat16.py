"""Mixed precision: a namespace like `xp`, whose matrix products work in bfloat16."""

from types import SimpleNamespace

import tensorflow as tf

from meta_mb.core.arrays import Array
from meta_mb.ops import xp


def _matmul(x: Array, matrix: Array) -> Array:
    return tf.cast(xp.matmul(tf.cast(x, tf.bfloat16), tf.cast(matrix, tf.bfloat16)), tf.float32)


BFLOAT16 = SimpleNamespace(**vars(xp) | {"matmul": _matmul})
