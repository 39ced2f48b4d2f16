"""Taking gradients, and refusing those that are not finite."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from meta_mb.core import Params, RunError
from meta_mb.core.arrays import Array

Objective = tuple[Array, dict[str, Array]]
"""A loss, and further values for the log."""


def with_gradient(
    objective: Callable[[], tuple[Array, Any]], weights: Params
) -> tuple[Params, tuple[Array, Any]]:
    """The gradient of the first of the objective's two results, and both results."""
    with tf.GradientTape() as tape:
        tape.watch(weights)
        results = objective()
    return tape.gradient(results[0], weights), results


@tf.custom_gradient
def with_finite_gradient(x: Array) -> Any:
    """Masking a row that is NaN leaves its gradient NaN, so that is dropped here."""
    return x, lambda grad: tf.where(tf.math.is_finite(grad), grad, 0.0)


def mean_gradient(per_task: Params) -> Params:
    """Average gradients over their task axis."""
    return check_finite({name: np.mean(value, axis=0) for name, value in per_task.items()})


def check_finite(arrays: Params) -> Params:
    """End the run if a gradient, or the weights that it moved, hold NaN or infinity."""
    if not all(np.isfinite(value).all() for value in arrays.values()):
        raise RunError(
            "a gradient became NaN or infinite. Look for huge rewards or observations, "
            "and at any loss of your own, or lower the step sizes."
        )
    return arrays
