"""A convolution whose gradients are fast within a compiled loop."""

from typing import Any

import tensorflow as tf

from meta_mb.core.arrays import Array


@tf.custom_gradient
def conv2d(x: Array, weights: Array) -> tuple[Array, Any]:
    """With a stride of 1 and no padding, on `[row, height, width, channel]`.

    Within a loop, XLA for CPUs has a fast kernel only for this very layout, and TensorFlow's own
    gradients, which have others, take twenty times as long. So both are written in it.
    """

    def gradients(upstream: Array) -> tuple[Array, Array]:
        margins = [(0, 0), *((side - 1, side - 1) for side in weights.shape[:2]), (0, 0)]
        flipped = tf.transpose(weights[::-1, ::-1], [0, 1, 3, 2])
        by_weights = _plain(tf.transpose(x, [3, 1, 2, 0]), tf.transpose(upstream, [1, 2, 0, 3]))
        return _plain(tf.pad(upstream, margins), flipped), tf.transpose(by_weights, [1, 2, 0, 3])

    return _plain(x, weights), gradients


def _plain(x: Array, weights: Array) -> Array:
    return tf.nn.conv2d(x, weights, 1, "VALID")
