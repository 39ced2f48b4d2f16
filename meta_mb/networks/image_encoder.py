"""The image encoder: convolutions and a dense layer for each image, beside the rest as it is."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from meta_mb.core import EnvSpec, Params, UserError
from meta_mb.core.arrays import Array
from meta_mb.core.images import Image, vector_places
from meta_mb.networks.mlp import glorot, layer_norm

Form = Literal["small", "nature", "impala"]

_FEATURES = {"small": 128, "nature": 512, "impala": 256}
_NATURE_SIDE = 36  # the least that its layers leave a pixel of


class Conv(NamedTuple):
    """A square convolution. One that is `padded` keeps the image's sides."""

    channels: int
    kernel: int
    stride: int = 1
    padded: bool = False


class ImageEncoder:
    """A `Network` of a standardised observation.

    Args:
        form: `nature` is DQN's (Mnih et al. 2015), and `impala` the residual one of Espeholt et
            al. (2018). `small` is DQN's of 2013 or, for a grid, MinAtar's single layer.
    """

    def __init__(self, form: Form, spec: EnvSpec) -> None:
        self._form, self._images = form, spec.images
        self._rest = vector_places(spec.images, spec.observation_size)
        self._layers = [_layers(form, min(image.sides)) for image in spec.images]

    def init(self, rng: np.random.Generator) -> Params:
        params = {}
        for number, (image, layers) in enumerate(zip(self._images, self._layers, strict=True)):
            inputs = image.planes
            for depth, layer in enumerate(layers):
                shape = layer.kernel, layer.kernel, inputs, layer.channels
                gain = 0.3 if layer.padded else 1  # residual sums would grow
                weights = rng.normal(0, gain * math.sqrt(2 / math.prod(shape[:3])), shape)
                params[f"{number}_w{depth}"], inputs = weights.astype(np.float32), layer.channels
                params[f"{number}_b{depth}"] = np.zeros(inputs, np.float32)
            blank = np.zeros((1, image.place.stop), np.float32)
            size, features = (
                self._convolved(params, number, image, blank, np).size,
                _FEATURES[self._form],
            )
            params[f"{number}_dense_w0"] = glorot(rng, size, features)
            params[f"{number}_dense_b0"] = np.zeros(features, np.float32)
        return params

    def apply(self, params: Params, x: Array, xp: Any = np) -> Array:
        features = []
        for number, image in enumerate(self._images):
            weights, bias = (params[f"{number}_dense_{kind}0"] for kind in "wb")
            maps = xp.reshape(self._convolved(params, number, image, x, xp), [-1, weights.shape[0]])
            features.append(xp.maximum(layer_norm(xp.matmul(maps, weights) + bias, xp), 0.0))
        return xp.concat([*features, *(x[:, place] for place in self._rest)], axis=-1)

    def _convolved(self, params: Params, number: int, image: Image, obs: Array, xp: Any) -> Array:
        def layer(depth: int, x: Array) -> Array:
            conv = self._layers[number][depth]
            x = _padded(x, xp) if conv.padded else x
            return (
                conv2d(x, params[f"{number}_w{depth}"], conv.stride, xp)
                + params[f"{number}_b{depth}"]
            )

        x, depths = image.channels_last(obs, xp), range(len(self._layers[number]))
        if self._form != "impala":
            for depth in depths:
                x = xp.maximum(layer(depth, x), 0.0)
            return x
        for first in depths[::5]:
            x = _max_pooled(layer(first, x), xp)
            for block in (first + 1, first + 3):
                x = x + layer(block + 1, xp.maximum(layer(block, xp.maximum(x, 0.0)), 0.0))
        return xp.maximum(x, 0.0)


def conv2d(x: Array, weights: Array, stride: int, xp: Any = np) -> Array:
    """Without padding, on `[row, height, width, channel]`; in NumPy, as one matrix product.

    Blocks of stride × stride pixels become channels first, so that few shifted copies are joined.
    """
    (kernel, _, inputs, outputs), (_, height, width, _) = weights.shape, x.shape
    height, width, reach = height // stride, width // stride, kernel // stride
    x = x[:, : height * stride, : width * stride]
    x = xp.transpose(xp.reshape(x, [-1, height, stride, width, stride * inputs]), (0, 1, 3, 2, 4))
    x = xp.reshape(x, [-1, height, width, stride * stride * inputs])
    weights = xp.transpose(xp.reshape(weights, [reach, stride, reach, -1]), (0, 2, 1, 3))
    if own := getattr(xp, "conv2d", None):
        return own(x, xp.reshape(weights, [reach, reach, -1, outputs]))
    height, width = height - reach + 1, width - reach + 1
    shifted = [x[:, i : i + height, j : j + width] for i, j in np.ndindex(reach, reach)]
    patches = xp.reshape(xp.concat(shifted, axis=-1), [-1, kernel * kernel * inputs])
    return xp.reshape(
        xp.matmul(patches, xp.reshape(weights, [-1, outputs])), [-1, height, width, outputs]
    )


def _layers(form: Form, side: int) -> list[Conv]:
    if form == "impala":
        return [Conv(channels, 3, padded=True) for channels in (16, 32, 32) for _ in range(5)]
    if form == "nature":
        if side < _NATURE_SIDE:
            raise UserError(
                f"the encoder nature needs sides of {_NATURE_SIDE} pixels or more, not {side}; "
                "set policy.encoder to small"
            )
        return [Conv(32, 8, 4), Conv(64, 4, 2), Conv(64, 3)]
    if side >= _NATURE_SIDE:
        return [Conv(16, 8, 4), Conv(32, 4, 2)]
    return [Conv(16, 4, 2), Conv(32, 3)] if side >= 20 else [Conv(16, min(3, side))]


def _padded(x: Array, xp: Any, repeats: bool = False) -> Array:
    """With a pixel more on each side: zeros, or the edge again."""
    top, bottom = (y if repeats else xp.zeros_like(y) for y in (x[:, :1], x[:, -1:]))
    x = xp.concat([top, x, bottom], axis=1)
    left, right = (y if repeats else xp.zeros_like(y) for y in (x[:, :, :1], x[:, :, -1:]))
    return xp.concat([left, x, right], axis=2)


def _max_pooled(x: Array, xp: Any) -> Array:
    """Over 3 × 3 pixels, at every second."""
    x = _padded(x, xp, repeats=True)
    x = xp.maximum(xp.maximum(x[:, :-2:2], x[:, 1:-1:2]), x[:, 2::2])
    return xp.maximum(xp.maximum(x[:, :, :-2:2], x[:, :, 1:-1:2]), x[:, :, 2::2])
