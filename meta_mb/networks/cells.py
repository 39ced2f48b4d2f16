"""Recurrent layers. A state is one array, whose first `size` entries are the layer's output."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from meta_mb.core.arrays import Array, Params
from meta_mb.networks.mlp import compensated, glorot, per_row


@dataclass(frozen=True)
class Cell:
    """An LSTM, or a GRU whose reset gate acts after the product, with weights `cell_*`."""

    kind: Literal["lstm", "gru"]
    inputs: int
    size: int
    prefix: str = ""

    @property
    def names(self) -> list[str]:
        return [f"{self.prefix}cell_{kind}" for kind in "wub"]

    @property
    def state_size(self) -> int:
        return self.size * (2 if self.kind == "lstm" else 1)

    def init(self, rng: np.random.Generator) -> Params:
        """Orthogonal recurrent weights, and a second gate that starts out keeping the state."""
        gates = 4 if self.kind == "lstm" else 3
        turns = np.linalg.qr(rng.standard_normal((gates, self.size, self.size))).Q
        weights = (
            np.hstack([glorot(rng, self.inputs, self.size) for _ in range(gates)]),
            np.hstack(list(turns)).astype(np.float32),
            np.repeat(np.arange(gates) == 1, self.size).astype(np.float32),
        )
        return dict(zip(self.names, weights, strict=True))

    def rescaled(self, params: Params, new: Params) -> Params:
        """As `MLP.rescaled`."""
        return compensated(params, self.names[0], self.names[2], new)

    def apply(self, params: Params, x: Array, state: Array, xp: Any = np) -> Array:
        """The next state."""

        def sigmoid(x: Array) -> Array:
            return 0.5 + 0.5 * xp.tanh(0.5 * x)

        from_input, from_state, bias = (params[name] for name in self.names)
        outer = xp.matmul(x, from_input) + per_row(bias)
        inner = xp.matmul(state[..., : self.size], from_state)
        if self.kind == "lstm":
            write, keep, news, show = xp.split(outer + inner, 4, -1)
            memory = sigmoid(keep) * state[..., self.size :] + sigmoid(write) * xp.tanh(news)
            return xp.concat([sigmoid(show) * xp.tanh(memory), memory], axis=-1)
        outer, inner = xp.split(outer, 3, -1), xp.split(inner, 3, -1)
        reset, keep = sigmoid(outer[0] + inner[0]), sigmoid(outer[1] + inner[1])
        return keep * state + (1 - keep) * xp.tanh(outer[2] + reset * inner[2])
