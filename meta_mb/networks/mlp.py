"""The one multilayer perceptron."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from meta_mb.core.arrays import Array, Params


def silu(x: Array, xp: Any) -> Array:
    """x·sigmoid(x), in a form that cannot overflow."""
    return 0.5 * x * (1 + xp.tanh(0.5 * x))


def rms_norm(x: Array, xp: Any) -> Array:
    """Each row divided by its root mean square."""
    return x * (1 / xp.sqrt(xp.mean(x * x, axis=-1, keepdims=True) + 1e-4))  # a cheaper gradient


def layer_norm(x: Array, xp: Any) -> Array:
    return rms_norm(x - xp.mean(x, axis=-1, keepdims=True), xp)


_ACTIVATIONS: dict[str, Callable[[Array, Any], Array]] = {
    "tanh": lambda x, xp: xp.tanh(x),
    "relu": lambda x, xp: xp.maximum(x, 0.0),
    "silu": silu,
}
_NORMS = {None: lambda x, xp: x, "rms": rms_norm, "layer": layer_norm}


def stop_gradient(x: Array, xp: Any) -> Array:
    """The same values, through which no gradient passes."""
    return x if xp is np else xp.stop_gradient(x)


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

    If the weights have a leading axis of tasks or members, inputs are `[that axis, rows, size]`.

    Attributes:
        prefix: On those names, so that several networks can share one dict of parameters.
        norm: RMS or layer normalisation, before each activation.
        residual: Add each hidden layer's input to its output, where their widths are equal.
        dropout: The fraction of hidden units to drop, in the calls that are given noise.
    """

    sizes: tuple[int, ...]
    activation: str
    prefix: str = ""
    norm: Literal["rms", "layer"] | None = None
    residual: bool = False
    dropout: float = 0.0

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

    def apply(self, params: Params, x: Array, xp: Any = np, noise: Sequence[Array] = ()) -> Array:
        """`noise` is uniform in [0, 1), with an array for each hidden layer."""
        return self._layer(params, len(self.sizes) - 2, self.hidden(params, x, xp, noise), xp)

    def hidden(self, params: Params, x: Array, xp: Any = np, noise: Sequence[Array] = ()) -> Array:
        """What the last layer takes."""
        for layer, (inputs, outputs) in enumerate(pairwise(self.sizes[:-1])):
            y = self._layer(params, layer, x, xp)
            if len(noise):
                y = xp.where(noise[layer] < self.dropout, 0.0, y / (1 - self.dropout))
            y = _ACTIVATIONS[self.activation](_NORMS[self.norm](y, xp), xp)
            x = x + y if self.residual and inputs == outputs else y
        return x

    def rescaled(self, params: Params, new: Params) -> Params:
        """The parameters with a `new` scaling of the inputs, and unchanged outputs."""
        return compensated(params, self.names[0], self.names[1], new)

    def _layer(self, params: Params, layer: int, x: Array, xp: Any) -> Array:
        weights, bias = params[f"{self.prefix}w{layer}"], params[f"{self.prefix}b{layer}"]
        return xp.matmul(x, weights) + per_row(bias)


def compensated(params: Params, weight: str, bias: str, new: Params) -> Params:
    """The parameters with a `new` scaling, and the first layer changed to give what it gave."""
    shift = (new["obs_mean"] - params["obs_mean"]) / params["obs_scale"]
    stretch = new["obs_scale"] / params["obs_scale"]
    further = (0, len(params[weight]) - len(shift))  # inputs that follow the observation
    shift, stretch = np.pad(shift, further), np.pad(stretch, further, constant_values=1)
    layer = {weight: params[weight] * stretch[:, None], bias: params[bias] + shift @ params[weight]}
    return {**params, **new, **layer}
