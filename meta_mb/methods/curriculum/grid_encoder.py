"""An encoder for a grid of symbols and a mission in words."""

import math
from typing import Any

import numpy as np

from meta_mb.core.arrays import Array, Params
from meta_mb.core.layout import Layout
from meta_mb.networks.mlp import MLP

_ORDERS, _MISSION_FEATURES = 4, 64


class GridEncoder:
    """The mission scales and shifts the features of each cell (FiLM; Perez et al. 2018).

    So one set of weights finds "the red ball" in any cell. The mission is read as word counts
    under a few cosine windows, which keeps the words' order without a recurrent layer. It stays
    apart from `networks.encoders`, as symbols are no pixels, and the two parts are read together.

    Args:
        grid: The layout of `[height, width, channel]` symbols.
        mission: The layout of numbered words, in which 0 is padding.
    """

    def __init__(self, grid: Layout, mission: Layout, features: int, outputs: int) -> None:
        self._cells, channels = math.prod(grid["box"][:-1]), grid["box"][-1]
        self._symbols = np.arange(grid["symbols"], dtype=np.float32)
        self._words = np.arange(1, mission["symbols"], dtype=np.float32)
        places = np.arange(mission["box"][0])[:, None]
        self._windows = np.cos(np.pi / 16 * places * np.arange(_ORDERS)).astype(np.float32)
        self._reader = MLP(
            (len(self._words) * _ORDERS, _MISSION_FEATURES, 2 * features), "relu", "mission_"
        )
        self._embed = MLP((channels * len(self._symbols), features), "relu", "symbol_")
        self._mix = MLP((features, outputs), "relu", "grid_")
        self.networks = self._reader, self._embed, self._mix
        self.size = self._cells * outputs + 2 * features

    def __call__(self, params: Params, grid: Array, mission: Array, xp: Any = np) -> Array:
        """Features, given both as flat `[..., rows, size]` arrays."""
        *leading, rows, _ = grid.shape
        words = xp.astype(mission[..., None, :] == self._words[:, None], grid.dtype)
        counts = xp.matmul(xp.reshape(words, [-1, len(self._windows)]), self._windows)
        film = self._reader.apply(params, xp.reshape(counts, [*leading, rows, -1]), xp)
        scale, shift = xp.split(film[..., None, :], 2, -1)

        def by_cell(network: MLP, x: Array) -> Array:
            y = network.apply(params, xp.reshape(x, [*leading, rows * self._cells, -1]), xp)
            return xp.reshape(y, [*leading, rows, self._cells, -1])

        cells = by_cell(self._embed, xp.astype(grid[..., None] == self._symbols, grid.dtype))
        cells = by_cell(self._mix, xp.maximum(cells * (1 + scale) + shift, 0.0))
        return xp.concat([xp.reshape(xp.maximum(cells, 0.0), [*leading, rows, -1]), film], axis=-1)
