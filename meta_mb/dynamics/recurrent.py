"""A recurrent ensemble, for partially observable environments."""

import numpy as np
import tensorflow as tf

from meta_mb.core import EnvSpec, Params, UserError
from meta_mb.core.arrays import Array
from meta_mb.core.settings import ModelSettings
from meta_mb.dynamics.ensemble import DynamicsEnsemble
from meta_mb.dynamics.model import Transitions
from meta_mb.networks.cells import Cell
from meta_mb.networks.network import STOCK, Networks
from meta_mb.ops import xp


class RecurrentEnsemble(DynamicsEnsemble):
    """Each member's MLP also takes the output of a recurrent layer over the episode so far."""

    def __init__(self, spec: EnvSpec, settings: ModelSettings, networks: Networks = STOCK) -> None:
        if settings.cell == "none":
            raise UserError("this needs a model with memory; set model.cell to lstm or gru")
        super().__init__(spec, settings, networks, further_inputs=settings.cell_size)
        inputs = spec.observation_size + spec.action_width
        self._cell = Cell(settings.cell, inputs, settings.cell_size)
        self.memory_size, self.window = self._cell.state_size, settings.window

    def trainable(self, params: Params) -> Params:
        return super().trainable(params) | {name: params[name] for name in self._cell.names}

    def _first_weights(self, params: Params, rng: np.random.Generator) -> Params:
        return super()._first_weights(params, rng) | self._cell.init(rng)

    def _remember(self, params: Params, inputs: Array, hidden: Array) -> tuple[Array, Array]:
        hidden = self._cell.apply(params, inputs, hidden, xp)
        return tf.concat([inputs, hidden[..., : self._cell.size]], -1), hidden

    def _remember_window(self, params: Params, inputs: Array, data: Transitions) -> Array:
        hidden, steps = tf.zeros([inputs.shape[0], self.memory_size]), []
        for time in range(self.window):
            kept = hidden * (1 - data["begins"][:, time, None])
            features, hidden = self._remember(params, inputs[:, time], kept)
            steps.append(features)
        return tf.stack(steps, axis=1)


def build_model(
    spec: EnvSpec, settings: ModelSettings, networks: Networks = STOCK
) -> DynamicsEnsemble:
    kind = DynamicsEnsemble if settings.cell == "none" else RecurrentEnsemble
    return kind(spec, settings, networks)
