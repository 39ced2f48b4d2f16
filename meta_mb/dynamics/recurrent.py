"""A recurrent ensemble, for partially observable environments."""

import numpy as np
import tensorflow as tf

from meta_mb.core import EnvSpec, Params, UserError
from meta_mb.core.arrays import Array
from meta_mb.core.settings import ModelSettings
from meta_mb.dynamics.ensemble import DynamicsEnsemble
from meta_mb.dynamics.model import Transitions
from meta_mb.networks.network import STOCK, Networks
from meta_mb.ops import xp


class RecurrentEnsemble(DynamicsEnsemble):
    """Each member's MLP also takes the output of a recurrent layer over the episode so far."""

    def __init__(self, spec: EnvSpec, settings: ModelSettings, networks: Networks = STOCK) -> None:
        if settings.cell == "none":
            raise UserError("this needs a model with memory; set model.cell to lstm or gru")
        super().__init__(spec, settings, networks)
        assert self.network.cell is not None
        self._cell = self.network.cell
        self.memory_size, self.window = self._cell.state_size, settings.window

    def trainable(self, params: Params) -> Params:
        return super().trainable(params) | {name: params[name] for name in self._cell.names}

    def _first_weights(self, params: Params, rng: np.random.Generator) -> Params:
        return super()._first_weights(params, rng) | self._cell.init(rng)

    def _remember_window(self, params: Params, inputs: Array, data: Transitions) -> Array:
        hidden, steps = tf.zeros([inputs.shape[0], self.memory_size]), []
        for time in range(self.window):
            kept = hidden * (1 - data["begins"][:, time, None])
            features, hidden = self.network.remember(params, inputs[:, time], kept, xp)
            steps.append(features)
        return tf.stack(steps, axis=1)
