"""Adam on explicit parameters. Keras's keeps its state in variables, which a pure step cannot."""

import numpy as np
import tensorflow as tf

from meta_mb.core import Params, Tree
from meta_mb.core.arrays import Array

_BETA2, _EPSILON = 0.999, 1e-8


def adam_init(params: Params, leading: tuple[int, ...] = ()) -> Tree:
    """The state before any step. `leading` is the shape of the parameters' leading axes."""
    zeros = {name: np.zeros_like(value) for name, value in params.items()}
    return {"steps": np.zeros(leading, np.float32), "first": zeros, "second": dict(zeros)}


def shortened(gradient: Params, most: float | None) -> Params:
    """The gradient, scaled down if it is longer than `most`."""
    if not most:
        return gradient
    factor = most / tf.maximum(tf.linalg.global_norm(list(gradient.values())), most)
    return {name: factor * x for name, x in gradient.items()}


def adam_step(
    params: Params, gradients: Params, state: Tree, rate: Array, momentum: float = 0.9
) -> tuple[Params, Tree]:
    """One step downhill: the new parameters and the new state."""
    steps = state["steps"] + 1
    rate = rate * tf.sqrt(1 - _BETA2**steps) / (1 - momentum**steps)
    moved, first, second = {}, {}, {}
    for name, gradient in gradients.items():
        first[name] = momentum * state["first"][name] + (1 - momentum) * gradient
        second[name] = _BETA2 * state["second"][name] + (1 - _BETA2) * tf.square(gradient)
        moved[name] = params[name] - rate * first[name] * tf.math.rsqrt(second[name] + _EPSILON**2)
    return moved, {"steps": steps, "first": first, "second": second}
