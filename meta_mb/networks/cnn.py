"""An encoder and a decoder for images.

Their convolutions have strides as wide as their kernels. Each is then one matrix product, which
NumPy can run, and whose gradient is fast on a CPU.
"""

import math
from typing import Any

import numpy as np

from meta_mb.core import UserError
from meta_mb.core.arrays import Array, Params
from meta_mb.networks.mlp import MLP, silu


class CNN:
    """Between images and `size` features: patches of 4 by 4 pixels, then 2 by 2 of those, ...

    Both work on `[row, pixel]` arrays in the order that `arranged` gives, where the members of
    every patch at every level lie side by side.
    """

    def __init__(self, shape: tuple[int, int, int], channels: tuple[int, ...]) -> None:
        (height, width, colours), sides = shape, (4, *[2] * (len(channels) - 1))
        if height % (total_stride := math.prod(sides)) or width % total_stride:
            raise UserError(
                f"an image must be [height, width, channel] with sides that are multiples of "
                f"{total_stride}, but it is {list(shape)}; put its channels last, resize it, or "
                "give policy.channels fewer layers"
            )
        inputs = (colours, *channels[:-1])
        sizes = [(s * s * a, b) for s, a, b in zip(sides, inputs, channels, strict=True)]
        self._down = [MLP(x, "silu", f"see{i}_") for i, x in enumerate(sizes)]
        self._up = [MLP(x[::-1], "silu", f"draw{i}_") for i, x in enumerate(sizes)]
        self.layers = [*self._down, *self._up]
        self.size = height * width // total_stride**2 * channels[-1]
        rows, columns = ((side // total_stride, *sides[::-1]) for side in (height, width))
        pixels = np.arange(math.prod(shape)).reshape(*rows, *columns, colours)
        paired = [axis + offset for axis in range(len(rows)) for offset in (0, len(rows))]
        self._order = pixels.transpose(*paired, -1).ravel()

    def arranged(self, images: np.ndarray) -> np.ndarray:
        """Flat images, reordered."""
        return images.take(self._order, axis=-1)

    def restored(self, arranged: np.ndarray) -> np.ndarray:
        return arranged.take(np.argsort(self._order), axis=-1)

    def encode(self, params: Params, x: Array, xp: Any = np) -> Array:
        for layer in self._down:
            x = silu(layer.apply(params, xp.reshape(x, [-1, layer.sizes[0]]), xp), xp)
        return xp.reshape(x, [-1, self.size])

    def decode(self, params: Params, x: Array, xp: Any = np) -> Array:
        for layer in reversed(self._up):
            x = layer.apply(params, xp.reshape(silu(x, xp), [-1, layer.sizes[0]]), xp)
        return xp.reshape(x, [-1, len(self._order)])
