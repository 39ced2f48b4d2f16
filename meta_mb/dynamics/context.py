"""A context-aware ensemble (CaDM, Lee et al. 2020), for a family of tasks."""

import numpy as np
import tensorflow as tf

from meta_mb.buffers.contexts import earlier_rows, episode_columns, later_rows
from meta_mb.core import EnvSpec, Metrics, Params, UserError
from meta_mb.core.arrays import Array, repeat
from meta_mb.core.settings import ModelSettings
from meta_mb.dynamics.ensemble import DynamicsEnsemble
from meta_mb.dynamics.learner import EnsembleLearner
from meta_mb.dynamics.model import Transitions
from meta_mb.networks.context import ContextEncoder
from meta_mb.networks.network import STOCK, Networks
from meta_mb.ops import xp

_TARGETS = 4  # transitions that one code must predict, so that it cannot describe one state
_AHEAD = 50  # steps, within which they lie
_STEP = "observations", "actions", "rewards", "next_observations", "terminated"


class ContextEnsemble(DynamicsEnsemble):
    """Each member also takes a code of the task, from an encoder that its own loss trains.

    A state is the observation and then all members' codes, which no imagined step changes.
    """

    def __init__(self, spec: EnvSpec, settings: ModelSettings, networks: Networks = STOCK) -> None:
        if not settings.context_size:
            raise UserError("this needs a model with a context; set model.context_size above 0")
        super().__init__(spec, settings, networks)
        self.encoder = ContextEncoder.of_model(spec, settings)
        self.context_size = self.network.hidden_size

    def trainable(self, params: Params) -> Params:
        return super().trainable(params) | {x: params[x] for x in self.encoder.network.names}

    def with_statistics(self, params: Params, data: Transitions) -> Params:
        statistics = self.encoder.statistics(self.encoder.transitions_in(data))
        own_code = np.stack(np.split(np.eye(self.context_size, dtype=np.float32), self.members, 1))
        own = repeat(statistics, self.members) | {"own_code": own_code}
        return super().with_statistics(params, data) | own

    def loss(self, params: Params, data: Transitions) -> Array:
        return super().loss(params, self._coded(params, data, _TARGETS))

    def logged(self, params: Params, data: Transitions, valid: Array) -> dict[str, Array]:
        return super().logged(params, self._coded(params, data, 1), valid)

    def validate(self, params: Params, data: Transitions, valid: Array) -> tuple[Array, Params]:
        return super().validate(params, self._coded(params, data, 1), valid)

    def _first_weights(self, params: Params, rng: np.random.Generator) -> Params:
        return super()._first_weights(params, rng) | self.encoder.init(rng)

    def _remember_window(self, params: Params, inputs: Array, data: Transitions) -> Array:
        return tf.concat([inputs, data["code"]], -1)

    def _coded(self, params: Params, data: Transitions, targets: int) -> Transitions:
        """With a `code` for each row. Those of the termination classifier alone get zeros."""
        data = dict(data)
        codes = self.encoder.sampled_code(params, data.pop("past"), data.pop("past_steps"), xp)
        codes, rows = tf.repeat(codes, targets, axis=0), data["rewards"].shape[0]
        return data | {"code": tf.pad(codes, [[0, rows], [0, 0]])[:rows]}


class ContextLearner(EnsembleLearner):
    """Draws each code's transitions from anywhere in the episode's `context_span`.

    A code of the last few steps would describe the present state too. The model would lean on
    that, and in imagination, where the code stays as it is, be wrong.
    """

    model: ContextEnsemble

    def epoch(self, rng: np.random.Generator) -> Metrics:
        self._rng = rng
        return super().epoch(rng)

    def _columns(self, data: Transitions) -> Transitions:
        inputs = self.model.encoder.transitions_in(data)
        return super()._columns(data) | episode_columns(self.buffer, data) | {"past": inputs}

    def _minibatches(self, member: int, rng: np.random.Generator) -> np.ndarray:
        batches, size = super()._minibatches(member, rng), self.settings.batch_size
        firsts = np.repeat(batches[:, :size:_TARGETS], _TARGETS, axis=1)[:, :size]
        later = later_rows(self.buffer, firsts, _AHEAD, rng)
        is_kept = self.buffer["held_out"][later, member] | (np.arange(size) % _TARGETS == 0)
        is_kept |= self._rare_rewards()[firsts]
        batches[:, :size] = np.where(is_kept, firsts, later)
        return batches

    def _rows(self, index: np.ndarray) -> Transitions:
        settings, is_training = self.settings, index.ndim == 3
        firsts = index[..., : settings.batch_size : _TARGETS] if is_training else index
        past, steps = earlier_rows(
            self.buffer, firsts, settings.context_draws, settings.context_span, self._rng
        )
        return {name: self.buffer[name].take(index, axis=0) for name in _STEP} | {
            "past": self.buffer["past"].take(past, axis=0),
            "past_steps": self.model.encoder.steps_remembered(steps),
        }
