"""An encoder and a decoder for images, for a model that draws them.

Their convolutions have strides as wide as their kernels. Each is then one matrix product, which
NumPy can run, and whose gradient is fast on a CPU.
"""

import math
from typing import Any

import numpy as np

from meta_mb.core.arrays import Array, Params
from meta_mb.core.images import Image
from meta_mb.networks.mlp import MLP, silu


class CNN:
    """Between images and `size` features: patches of 4 by 4 pixels, then 2 by 2 of those, ...

    Both work on `[row, pixel]` arrays in the order that `arranged` gives, where the members of
    every patch at every level lie side by side. An image's edge is repeated until its sides suit.
    """

    def __init__(self, image: Image, channels: tuple[int, ...]) -> None:
        sides, colours = (4, *[2] * (len(channels) - 1)), image.planes
        pixels = image.channels_last(np.arange(image.place.stop)[None])[0] - image.place.start
        total_stride = math.prod(sides)
        padding = [(0, -side % total_stride) for side in image.sides]
        pixels = np.pad(pixels, [*padding, (0, 0)], "edge")
        height, width, _ = pixels.shape
        inputs = (colours, *channels[:-1])
        sizes = [(s * s * a, b) for s, a, b in zip(sides, inputs, channels, strict=True)]
        self._down = [MLP(x, "silu", f"see{i}_") for i, x in enumerate(sizes)]
        self._up = [MLP(x[::-1], "silu", f"draw{i}_") for i, x in enumerate(sizes)]
        self.layers = [*self._down, *self._up]
        self.size = height * width // total_stride**2 * channels[-1]
        rows, columns = ((side // total_stride, *sides[::-1]) for side in (height, width))
        pixels = pixels.reshape(*rows, *columns, colours)
        paired = [axis + offset for axis in range(len(rows)) for offset in (0, len(rows))]
        self._order = pixels.transpose(*paired, -1).ravel()

    def arranged(self, images: np.ndarray) -> np.ndarray:
        """Flat images, reordered."""
        return images.take(self._order, axis=-1)

    def restored(self, arranged: np.ndarray) -> np.ndarray:
        return arranged.take(np.unique(self._order, return_index=True)[1], axis=-1)

    def encode(self, params: Params, x: Array, xp: Any = np) -> Array:
        for layer in self._down:
            x = silu(layer.apply(params, xp.reshape(x, [-1, layer.sizes[0]]), xp), xp)
        return xp.reshape(x, [-1, self.size])

    def decode(self, params: Params, x: Array, xp: Any = np) -> Array:
        for layer in reversed(self._up):
            x = layer.apply(params, xp.reshape(silu(x, xp), [-1, layer.sizes[0]]), xp)
        return xp.reshape(x, [-1, len(self._order)])
