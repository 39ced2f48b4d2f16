"""The one multilayer perceptron."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from meta_mb.core.arrays import Array, Params


def silu(x: Array, xp: Any) -> Array:
    """x·sigmoid(x), in a form that cannot overflow."""
    return 0.5 * x * (1 + xp.tanh(0.5 * x))


def normed(x: Array, xp: Any) -> Array:
    """Each row divided by its root mean square."""
    return x / xp.sqrt(xp.mean(x * x, axis=-1, keepdims=True) + 1e-4)


_ACTIVATIONS: dict[str, Callable[[Array, Any], Array]] = {
    "tanh": lambda x, xp: xp.tanh(x),
    "relu": lambda x, xp: xp.maximum(x, 0.0),
    "silu": silu,
    "normed": lambda x, xp: silu(normed(x, xp), xp),
}


def held(x: Array, xp: Any) -> Array:
    """The same values, through which no gradient passes."""
    return getattr(xp, "stop_gradient", np.asarray)(x)


def per_row(vector: Array) -> Array:
    """Shape a `[..., size]` parameter so that it applies to each row of `[..., rows, size]`."""
    return vector if len(vector.shape) == 1 else vector[..., None, :]


def glorot(rng: np.random.Generator, inputs: int, outputs: int, scale: float = 1.0) -> np.ndarray:
    """A matrix of Glorot-uniform weights."""
    limit = np.sqrt(6 / (inputs + outputs)) * scale
    return rng.uniform(-limit, limit, (inputs, outputs)).astype(np.float32)


@dataclass(frozen=True)
class MLP:
    """Dense layers of `sizes`, input and output included, with weights `w0, b0, w1, ...`.

    A `prefix` on those names lets several networks share one dict of parameters.

    If the weights have a leading axis of tasks or members, inputs are `[that axis, rows, size]`.
    """

    sizes: tuple[int, ...]
    activation: str
    prefix: str = ""

    @property
    def names(self) -> list[str]:
        layers = range(len(self.sizes) - 1)
        return [f"{self.prefix}{kind}{layer}" for layer in layers for kind in "wb"]

    def init(self, rng: np.random.Generator, output_scale: float = 1.0) -> Params:
        """Glorot-uniform weights and zero biases."""
        params = {}
        for layer, (inputs, outputs) in enumerate(pairwise(self.sizes)):
            scale = output_scale if layer == len(self.sizes) - 2 else 1.0
            params[f"{self.prefix}w{layer}"] = glorot(rng, inputs, outputs, scale)
            params[f"{self.prefix}b{layer}"] = np.zeros(outputs, np.float32)
        return params

    def __call__(self, params: Params, x: Array, xp: Any = np) -> Array:
        return self._layer(params, len(self.sizes) - 2, self.hidden(params, x, xp), xp)

    def hidden(self, params: Params, x: Array, xp: Any = np) -> Array:
        """What the last layer takes."""
        for layer in range(len(self.sizes) - 2):
            x = _ACTIVATIONS[self.activation](self._layer(params, layer, x, xp), xp)
        return x

    def _layer(self, params: Params, layer: int, x: Array, xp: Any) -> Array:
        weights, bias = params[f"{self.prefix}w{layer}"], params[f"{self.prefix}b{layer}"]
        return xp.matmul(x, weights) + per_row(bias)
