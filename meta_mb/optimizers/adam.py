"""Adam on explicit parameters. Keras's keeps its state in variables, which a pure step cannot."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from meta_mb.core import Params, Tree
from meta_mb.core.arrays import Array
from meta_mb.core.settings import AdamSettings
from meta_mb.ops import hyperparameter
from meta_mb.ops.gradients import with_gradient

_BETA2, _EPSILON = 0.999, 1e-8
_PLAIN = AdamSettings()


def adam_init(params: Params, leading: tuple[int, ...] = ()) -> Tree:
    """The state before any step. `leading` is the shape of the parameters' leading axes."""
    zeros = {name: np.zeros_like(value) for name, value in params.items()}
    return {"steps": np.zeros(leading, np.float32), "first": zeros, "second": dict(zeros)}


def clip_by_global_norm(gradient: Params, max_norm: float | None) -> Params:
    """The gradient, scaled down if its norm is above `max_norm`."""
    if not max_norm:
        return gradient
    factor = max_norm / tf.maximum(tf.linalg.global_norm(list(gradient.values())), max_norm)
    return {name: factor * x for name, x in gradient.items()}


def adam_step(
    params: Params, gradients: Params, state: Tree, rate: Array, momentum: float = 0.9
) -> tuple[Params, Tree]:
    """One step downhill: the new parameters and the new state."""
    steps = state["steps"] + 1
    rate = hyperparameter(rate) * tf.sqrt(1 - _BETA2**steps) / (1 - momentum**steps)
    moved, first, second = {}, {}, {}
    for name, gradient in gradients.items():
        first[name] = momentum * state["first"][name] + (1 - momentum) * gradient
        second[name] = _BETA2 * state["second"][name] + (1 - _BETA2) * tf.square(gradient)
        moved[name] = params[name] - rate * first[name] * tf.math.rsqrt(second[name] + _EPSILON**2)
    return moved, {"steps": steps, "first": first, "second": second}


def gradient_step(
    objective: Callable[[], tuple[Array, Any]],
    weights: Params,
    state: Tree,
    rate: Array,
    settings: AdamSettings = _PLAIN,
) -> tuple[Params, Tree, tuple[Array, Any]]:
    """An Adam step on the objective's first result: the new weights and state, and both results."""
    gradient, results = with_gradient(objective, weights)
    gradient = clip_by_global_norm(gradient, settings.max_gradient_norm)
    return *adam_step(weights, gradient, state, rate, settings.momentum), results


def decayed(moved: Params, before: Params, rate: Array, weight_decay: float) -> Params:
    """AdamW: after a step, those weights that are in `before` lose a part of what they were."""
    if not weight_decay:
        return moved
    return moved | {name: moved[name] - rate * weight_decay * x for name, x in before.items()}


def repeat_steps(step: Callable[..., Sequence[Any]], count: Array, *carried: Any) -> Any:
    """The compiled loop of updates: `step(number, *carried)` gives what is carried on."""
    first = 0, *carried
    return tf.while_loop(lambda n, *_: n < count, lambda n, *x: (n + 1, *step(n, *x)), first)[1:]
