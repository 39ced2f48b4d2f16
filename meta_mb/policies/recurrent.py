"""A recurrent policy: an LSTM or a GRU."""

import dataclasses
from typing import Any

import numpy as np

from meta_mb.core import EnvSpec, Params, UserError
from meta_mb.core.arrays import Array
from meta_mb.core.settings import PolicySettings
from meta_mb.networks.cells import Cell
from meta_mb.networks.mlp import per_row
from meta_mb.networks.network import STOCK, Networks
from meta_mb.networks.scaling import scaling
from meta_mb.policies.feedforward import StandardPolicy, mlp_policy
from meta_mb.policies.policy import Policy


class RecurrentPolicy(StandardPolicy):
    """A recurrent layer, and an MLP policy that acts on its output.

    The parameter `first_state` is where an episode starts from. Training leaves it at zero; a
    policy that has adapted by remembering keeps its hidden state there.

    Args:
        inputs: What the recurrent layer takes, for a subclass that encodes observations first.
    """

    kind, recurrent = "recurrent", True

    def __init__(
        self,
        spec: EnvSpec,
        settings: PolicySettings,
        networks: Networks = STOCK,
        inputs: int | None = None,
    ) -> None:
        if settings.cell == "none":
            raise UserError("this needs a policy with memory; set policy.cell to lstm or gru")
        super().__init__(spec, settings, networks)
        self._encoder = None if inputs else self.networks.build_encoder(spec)
        inputs = self._encoder.outputs if self._encoder else inputs or spec.observation_size
        self._cell = Cell(settings.cell, inputs, settings.cell_size)
        remembered = dataclasses.replace(
            spec, observation_size=settings.cell_size, layout=None, inner_layout=None
        )
        self._head = mlp_policy(remembered, settings, dataclasses.replace(networks, encoder=None))

    def init(self, rng: np.random.Generator) -> Params:
        size = self.spec.observation_size
        return {
            **self._head.init(rng),
            **self._cell.init(rng),
            **(self._encoder.init(rng) if self._encoder else {}),
            **scaling(np.zeros(size), np.ones(size)),
            "first_state": np.zeros(self._cell.state_size, np.float32),
        }

    def trainable(self, params: Params) -> Params:
        names = self._cell.names + (self._encoder.names if self._encoder else [])
        return self._head.trainable(params) | {name: params[name] for name in names}

    def rescaled(self, params: Params, mean: np.ndarray, scale: np.ndarray) -> Params:
        return (self._encoder or self._cell).rescaled(params, scaling(mean, scale))

    def first_state(self, params: Params, obs: Array, xp: Any = np) -> Array:
        return per_row(params["first_state"]) + xp.zeros_like(obs[..., :1])

    def remember(
        self, params: Params, obs: Array, state: Array | None, xp: Any = np
    ) -> tuple[Array, Array]:
        if state is None:
            state = self.first_state(params, obs, xp)
        inputs = self.scaled(params, obs, xp)
        inputs = self._encoder.apply(params, inputs, xp) if self._encoder else inputs
        state = self._cell.apply(params, inputs, state, xp)
        return state[..., : self._cell.size], state

    def hidden(self, params: Params, obs: Array, xp: Any = np) -> Array:
        return self._head.hidden(_unscaled(params, xp), obs[..., : self._cell.size], xp)

    def distribution(self, params: Params, obs: Array, xp: Any = np) -> dict[str, Array]:
        return self._head.distribution(_unscaled(params, xp), obs[..., : self._cell.size], xp)

    def act(
        self, params: Params, obs: Array, noise: Array, xp: Any = np
    ) -> tuple[Array, dict[str, Array]]:
        return self._head.act(_unscaled(params, xp), obs[..., : self._cell.size], noise, xp)


def _unscaled(params: Params, xp: Any) -> Params:
    """For the head, whose input is the cell's output and needs no scaling."""
    zero = xp.zeros_like(params["obs_mean"][..., :1])
    return {**params, "obs_mean": zero, "obs_scale": zero + 1}


def build_policy(spec: EnvSpec, settings: PolicySettings, networks: Networks = STOCK) -> Policy:
    return (mlp_policy if settings.cell == "none" else RecurrentPolicy)(spec, settings, networks)
