"""A policy with memory."""

import dataclasses
from typing import Any

import numpy as np

from meta_mb.core import EnvSpec, Params, UserError
from meta_mb.core.arrays import Array
from meta_mb.core.settings import PolicySettings
from meta_mb.networks.cells import Cell
from meta_mb.networks.mlp import per_row
from meta_mb.networks.scaling import compensated, scaled, scaling
from meta_mb.policies.feedforward import mlp_policy
from meta_mb.policies.policy import Policy


class RecurrentPolicy(Policy):
    """A recurrent layer, and an MLP policy that acts on its output.

    The parameter `first_state` is where an episode starts from. Training leaves it at zero; a
    policy that has adapted by remembering keeps its memory there.

    Args:
        inputs: What the recurrent layer takes, for a subclass that encodes observations first.
    """

    recurrent = True

    def __init__(self, spec: EnvSpec, settings: PolicySettings, inputs: int | None = None) -> None:
        if settings.cell == "none":
            raise UserError("this needs a policy with memory; set policy.cell to lstm or gru")
        super().__init__(spec)
        self.settings, self.stochastic = settings, settings.stochastic
        self._cell = Cell(settings.cell, inputs or spec.observation_size, settings.cell_size)
        self._head = mlp_policy(
            dataclasses.replace(spec, observation_size=settings.cell_size), settings
        )

    def init(self, rng: np.random.Generator) -> Params:
        size = self.spec.observation_size
        return {
            **self._head.init(rng),
            **self._cell.init(rng),
            **scaling(np.zeros(size), np.ones(size)),
            "first_state": np.zeros(self._cell.state_size, np.float32),
        }

    def trainable(self, params: Params) -> Params:
        return self._head.trainable(params) | {name: params[name] for name in self._cell.names}

    def scaled(self, params: Params, obs: Array, xp: Any = np) -> Array:
        return scaled(params, obs, self.settings.observation_scaling, xp)

    def with_scaling(self, params: Params, mean: np.ndarray, scale: np.ndarray) -> Params:
        return params | scaling(mean, scale)

    def rescaled(self, params: Params, mean: np.ndarray, scale: np.ndarray) -> Params:
        return compensated(params, "cell_w", "cell_b", scaling(mean, scale))

    def first_state(self, params: Params, obs: Array, xp: Any = np) -> Array:
        return per_row(params["first_state"]) + xp.zeros_like(obs[..., :1])

    def remember(
        self, params: Params, obs: Array, state: Array | None, xp: Any = np
    ) -> tuple[Array, Array]:
        if state is None:
            state = self.first_state(params, obs, xp)
        state = self._cell(params, self.scaled(params, obs, xp), state, xp)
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


def build_policy(spec: EnvSpec, settings: PolicySettings) -> Policy:
    """The policy that the settings describe."""
    return (mlp_policy if settings.cell == "none" else RecurrentPolicy)(spec, settings)
