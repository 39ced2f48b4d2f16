"""A pair of action-value networks."""

from typing import Any, Literal, Protocol

import numpy as np

from meta_mb.core import Params
from meta_mb.core.arrays import Array
from meta_mb.networks.mlp import MLP
from meta_mb.networks.network import STOCK, Networks
from meta_mb.policies.policy import Policy


class Critics(Protocol):
    """Called with observations and actions in [−1, 1], it gives two values for each row."""

    def init(self, rng: np.random.Generator) -> Params: ...
    def trainable(self, params: Params) -> Params: ...
    def __call__(self, params: Params, obs: Array, actions: Array, xp: Any = np) -> Array: ...


class TwinCritics:
    """Q-networks `critic1_*` and `critic2_*`, on a normalised observation and action.

    For discrete actions each has an output for every choice, and an action is one-hot.
    """

    def __init__(
        self,
        policy: Policy,
        hidden_sizes: tuple[int, ...],
        networks: Networks = STOCK,
        norm: Literal["layer"] | None = None,
    ) -> None:
        self._policy, spec = policy, policy.spec
        sizes = (spec.observation_size + policy.context_size + spec.action_size, *hidden_sizes, 1)
        if spec.discrete:
            sizes = (sizes[0] - spec.action_size, *hidden_sizes, spec.action_width)
        networks = networks.seeing(getattr(policy, "settings", None))
        self._networks = [
            networks.build("value", MLP(sizes, "relu", f"critic{n}_", norm), spec) for n in (1, 2)
        ]

    def init(self, rng: np.random.Generator) -> Params:
        return {name: x for network in self._networks for name, x in network.init(rng).items()}

    def trainable(self, params: Params) -> Params:
        return {name: params[name] for network in self._networks for name in network.names}

    def __call__(self, params: Params, obs: Array, actions: Array, xp: Any = np) -> Array:
        """Both values, as `[2, transition]`."""
        if self._policy.spec.discrete:
            values = self.of_each(params, obs, xp)
            return xp.sum(values * xp.astype(actions, values.dtype), axis=-1)
        inputs = xp.concat([self._policy.scaled(params, obs, xp), actions], axis=-1)
        return xp.stack([network.apply(params, inputs, xp)[:, 0] for network in self._networks])

    def of_each(self, params: Params, obs: Array, xp: Any = np) -> Array:
        """Both values of every discrete action, as `[2, transition, action]`."""
        inputs = self._policy.scaled(params, obs, xp)
        return xp.stack([network.apply(params, inputs, xp) for network in self._networks])
