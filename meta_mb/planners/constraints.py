"""Constraints g(obs, action, next_obs, xp) ≤ 0, tightened by the model's error."""

from collections.abc import Sequence

import tensorflow as tf

from meta_mb.core.arrays import Array
from meta_mb.dynamics.rules import Rule

_GROWING_STEPS = 4  # after these, planning anew at each step corrects the errors that add up


def excess(
    constraints: Sequence[Rule],
    obs: Array,
    action: Array,
    next_obs: Array,
    error: Array,
    time: Array,
) -> Array:
    """By how much each row breaks the constraints: `[with the margin, without it]`.

    The margin is what an `error` in each of the observations would add to g, to first order.
    It grows with the root of the `time` ahead.
    """
    growth = tf.sqrt(tf.minimum(tf.cast(time, tf.float32) + 1, _GROWING_STEPS))
    total = tf.zeros([2, obs.shape[0]])
    for constraint in constraints:
        with tf.GradientTape() as tape:
            tape.watch([obs, next_obs])
            value = constraint(obs, action, next_obs)
        before, after = tape.gradient(value, [obs, next_obs], unconnected_gradients="zero")
        slope = after + tf.cast(time > 0, tf.float32) * before  # the present is known
        margin = growth * tf.sqrt(tf.reduce_sum(tf.square(slope[:, : error.shape[0]] * error), -1))
        margin = tf.where(tf.math.is_finite(margin), margin, 0.0)
        total += tf.nn.relu(tf.stack([value + margin, value]))
    return tf.where(tf.math.is_nan(total), tf.float32.max / 1e6, total)
