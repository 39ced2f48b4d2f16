"""Recurrent layers. A hidden state is one array, whose first `size` entries are the output."""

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
        """Orthogonal recurrent weights, and a bias of 1 on the forget or update gate."""
        gates = 4 if self.kind == "lstm" else 3
        orthogonal = np.linalg.qr(rng.standard_normal((gates, self.size, self.size))).Q
        weights = (
            np.hstack([glorot(rng, self.inputs, self.size) for _ in range(gates)]),
            np.hstack(list(orthogonal)).astype(np.float32),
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
            input_gate, forget, candidate, output_gate = xp.split(outer + inner, 4, -1)
            cell = sigmoid(forget) * state[..., self.size :] + sigmoid(input_gate) * xp.tanh(
                candidate
            )
            return xp.concat([sigmoid(output_gate) * xp.tanh(cell), cell], axis=-1)
        outer, inner = xp.split(outer, 3, -1), xp.split(inner, 3, -1)
        reset, update = sigmoid(outer[0] + inner[0]), sigmoid(outer[1] + inner[1])
        return update * state + (1 - update) * xp.tanh(outer[2] + reset * inner[2])
