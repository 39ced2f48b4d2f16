"""Value functions whose weights, `value_*`, are kept beside the policy's."""

import numpy as np
import tensorflow as tf

from meta_mb.core import Params, Trajectories
from meta_mb.core.arrays import Array
from meta_mb.core.settings import ValueSettings
from meta_mb.networks.mlp import MLP
from meta_mb.networks.network import STOCK, Networks
from meta_mb.ops import masked_mean, xp
from meta_mb.ops.masked import masked
from meta_mb.policies import Policy
from meta_mb.policies.unrolled import network_input, unroll


class NeuralBaseline:
    """An MLP of its own or, of the kind `head`, one layer on the policy's last hidden one.

    The MLP sees the observation as the policy scales it, and a recurrent policy's hidden state.
    """

    def __init__(
        self, policy: Policy, settings: ValueSettings | None = None, networks: Networks = STOCK
    ) -> None:
        self.policy, self.settings = policy, settings or ValueSettings()
        self.is_head = self.settings.kind == "head"
        params = policy.init(np.random.default_rng(0))
        obs = np.zeros((1, policy.spec.observation_size), np.float32)
        size = self.inputs(params, obs, policy.remember(params, obs, None)[0]).shape[-1]
        hidden = () if self.is_head else self.settings.hidden_sizes
        default = MLP((size, *hidden, 1), "tanh", "value_")
        self._network = networks.seeing(
            getattr(policy, "settings", None) if policy.images else None
        ).build("value", default, None if self.is_head else policy.spec)

    def init(self, rng: np.random.Generator) -> Params:
        return self._network.init(rng, output_scale=0.1)

    def trainable(self, params: Params) -> Params:
        return {name: params[name] for name in self._network.names}

    def inputs(self, params: Params, obs: Array, features: Array) -> Array:
        """What the network takes, given what `policy.remember` made of the observations."""
        if self.is_head:
            return self.policy.hidden(params, features, xp)
        obs = self.policy.scaled(params, obs, xp)
        return tf.concat([obs, features], -1) if self.policy.recurrent else obs

    def batch_inputs(self, batch: Trajectories, params: Params) -> tuple[Array, Array]:
        """The `inputs` for one task's observations and next observations."""
        obs = network_input(batch.observations, batch.valid, params)
        next_obs = network_input(batch.next_observations, batch.valid, params)
        features, states = unroll(self.policy, params, batch)
        next_features, _ = self.policy.remember(params, next_obs, states, xp)
        return self.inputs(params, obs, features), self.inputs(params, next_obs, next_features)

    def values(self, batch: Trajectories, returns: Array, params: Params) -> tuple[Array, Array]:
        inputs, next_inputs = self.batch_inputs(batch, params)
        return (
            self._value(params, inputs),
            self._value(params, next_inputs),
        )

    def error(self, params: Params, inputs: Array, targets: Array, valid: Array) -> Array:
        """The mean squared error."""
        return masked_mean(tf.square(self._value(params, inputs) - masked(targets, valid)), valid)

    def _value(self, params: Params, inputs: Array) -> Array:
        return self._network.apply(params, inputs, xp)[..., 0]
