"""The forward pass of a dynamics ensemble, in NumPy or in compiled code."""

from typing import Any

import numpy as np

from meta_mb.core import EnvSpec, Params
from meta_mb.core.arrays import Array
from meta_mb.core.settings import ModelSettings
from meta_mb.networks.cells import Cell
from meta_mb.networks.mlp import MLP, per_row
from meta_mb.networks.network import STOCK, Module, Networks
from meta_mb.networks.terminal_reward import (
    bonus_range,
    has_terminal_reward,
    ordinary_rewards,
    predicted_bonus,
)

_MIN_LOG_STD, _MAX_LOG_STD = -6.0, 0.5


class EnsembleNetwork:
    """Each member maps a standardised observation and action to a standardised change.

    The *outcomes* are the next observation without its history and, if it is learned, the reward.

    Attributes:
        cell: The recurrent layer of a model with memory.
        hidden_size: Of what follows the observation in a state: the cell's state, or a task's code.
        ending_size: Of what `ending` gives.
    """

    def __init__(self, spec: EnvSpec, settings: ModelSettings, networks: Networks = STOCK) -> None:
        self.spec, self.settings, self.plain_size = spec, settings, spec.plain.observation_size
        inputs = spec.observation_size + spec.action_width
        self.ending_size = inputs if settings.terminal_reward else spec.observation_size
        self.cell = (
            None if settings.cell == "none" else Cell(settings.cell, inputs, settings.cell_size)
        )
        self.hidden_size = (
            self.cell.state_size if self.cell else settings.members * settings.context_size
        )
        inputs += self.cell.size if self.cell else settings.context_size
        norm = None if settings.norm == "none" else settings.norm
        self._by_outcomes = {}
        for count in (self.plain_size, self.plain_size + 1):
            sizes = inputs, *settings.hidden_sizes, count * (1 + settings.probabilistic)
            default = MLP(sizes, settings.activation, norm=norm)
            self._by_outcomes[count] = networks.build("model", default, spec)

    def module(self, params: Params) -> Module:
        return self._by_outcomes[params["residual"].shape[-1]]

    def learns_reward(self, params: Params) -> bool:
        return params["residual"].shape[-1] > self.plain_size

    def encoded(self, actions: Array, xp: Any) -> Array:
        if not self.spec.discrete:
            return actions
        return xp.astype(self.spec.one_hot(actions, xp), actions.dtype)

    def inputs(self, params: Params, obs: Array, action: Array, xp: Any) -> Array:
        inputs = xp.concat([obs, self.encoded(action, xp)], axis=-1)
        return (inputs - per_row(params["input_mean"])) / per_row(params["input_scale"])

    def ending(self, next_obs: Array, action: Array, xp: Any) -> Array:
        """What termination is predicted from. It is the action that may earn a terminal reward."""
        if not self.settings.terminal_reward:
            return next_obs
        return xp.concat([next_obs, self.encoded(action, xp)], axis=-1)

    def remember(
        self, params: Params, inputs: Array, hidden: Array, xp: Any
    ) -> tuple[Array, Array]:
        """What the MLP takes, and the next hidden state. A member reads only its own code."""
        if self.cell:
            hidden = self.cell.apply(params, inputs, hidden, xp)
            return xp.concat([inputs, hidden[..., : self.cell.size]], axis=-1), hidden
        if self.settings.context_size:
            return xp.concat([inputs, xp.matmul(hidden, params["own_code"])], axis=-1), hidden
        return inputs, hidden

    def before(self, params: Params, obs: Array, xp: Any) -> Array:
        """What the change is added to: the observation, and 0 for a learned reward."""
        obs = obs[..., : self.plain_size]
        if not self.learns_reward(params):
            return obs
        return xp.concat([obs, xp.zeros_like(obs[..., :1])], axis=-1)

    def after(self, params: Params, data: dict[str, Array], xp: Any) -> Array:
        """The outcomes of real transitions, less any terminal reward, for one member."""
        obs = data["next_observations"][..., : self.plain_size]
        if not self.learns_reward(params):
            return obs
        rewards = data["rewards"]
        if "terminated" in data:
            rewards = ordinary_rewards(params, rewards, data["terminated"], xp)
        return xp.concat([obs, rewards[..., None]], axis=-1)

    def predict(self, params: Params, features: Array, xp: Any) -> tuple[Array, Array | None]:
        """The mean of the standardised change and, if probabilistic, its log std."""
        outputs = self.module(params).apply(params, features, xp)
        if not self.settings.probabilistic:
            return outputs, None
        mean, raw = xp.split(outputs, 2, -1)
        return mean, _MIN_LOG_STD + (_MAX_LOG_STD - _MIN_LOG_STD) * _sigmoid(raw + 1, xp)

    def outcome(self, params: Params, obs: Array, features: Array, xp: Any) -> tuple[Array, Array]:
        """The mean and standard deviation of the outcomes, in their own units."""
        change, log_std = self.predict(params, features, xp)
        std = per_row(params["residual"]) if log_std is None else xp.exp(log_std)
        scale = per_row(params["delta_scale"])
        mean = self.before(params, obs, xp) + per_row(params["delta_mean"]) + scale * change
        return mean, scale * std


class TerminationNetwork:
    """The logit that a step's `ending` terminates its episode, with parameters `end_*`."""

    def __init__(self, ending_size: int, settings: ModelSettings) -> None:
        self._network = MLP((ending_size, *settings.termination_sizes, 1), "relu", "end_")

    def logits(self, params: Params, ending: Array, xp: Any = np) -> Array:
        return self._network.apply(params, self._inputs(params, ending), xp)[..., 0]

    def ends(self, params: Params, ending: Array, xp: Any = np) -> Array:
        return (self.logits(params, ending, xp) > 0) & (params["end_weight"] > 0)

    def with_terminal_reward(
        self, params: Params, rewards: Array, ending: Array, ends: Array, xp: Any = np
    ) -> Array:
        """The rewards plus `ends` times it, for parameters that have one."""
        if not has_terminal_reward(params):
            return rewards
        bonus = xp.clip(self._bonus(params, ending, xp), *bonus_range(params))
        return rewards + xp.astype(ends, rewards.dtype) * bonus

    def _bonus(self, params: Params, ending: Array, xp: Any) -> Array:
        features = self._network.hidden(params, self._inputs(params, ending), xp)
        return predicted_bonus(params, features, xp)

    def _inputs(self, params: Params, ending: Array) -> Array:
        return (ending - per_row(params["end_mean"])) / per_row(params["end_scale"])


def learns_termination(params: Params) -> bool:
    return "end_weight" in params


def _sigmoid(x: Array, xp: Any) -> Array:
    return 0.5 + 0.5 * xp.tanh(0.5 * x)
