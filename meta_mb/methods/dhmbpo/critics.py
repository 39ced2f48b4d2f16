"""An ensemble of Q-networks, and the bounds that scale their outputs."""

import numpy as np
import tensorflow as tf

from meta_mb.core import Params
from meta_mb.core.arrays import Array
from meta_mb.methods.dhmbpo.config import DHMBPOSettings
from meta_mb.networks.mlp import MLP
from meta_mb.networks.network import Networks
from meta_mb.ops import masked_mean, xp
from meta_mb.ops.random import uniform_integers, uniform_noise
from meta_mb.policies import Policy

_TAIL = 0.01  # the bounds come from the quantiles at this and at 1 − this


class CriticEnsemble:
    """Q-networks `critic_*`, stacked on a leading axis, with layer norm and dropout.

    Outputs of −1 and 1 stand for the two `value_bounds`, so the networks never meet the reward's
    units or its offset. They begin at 0, midway.

    Without `action_values` they ignore the action, and learn Q's mean over the policy's actions.
    The actor then has no error in ∂Q/∂a to exploit: all its actions are judged by the model.
    """

    def __init__(self, policy: Policy, settings: DHMBPOSettings, networks: Networks) -> None:
        self._policy, self._settings, spec = policy, settings, policy.spec
        inputs = spec.observation_size + policy.context_size
        inputs += spec.action_size * settings.action_values
        sizes = (inputs, *settings.hidden_sizes, 1)
        default = MLP(sizes, "silu", "critic_", norm="layer", dropout=settings.dropout)
        self._network = networks.build("value", default, spec)

    def init(self, rng: np.random.Generator) -> Params:
        each = [self._network.init(rng, output_scale=0) for _ in range(self._settings.critics)]
        weights = {name: np.stack([x[name] for x in each]) for name in self._network.names}
        return weights | {"value_bounds": np.zeros(2, np.float32)}

    def trainable(self, params: Params) -> Params:
        return {name: params[name] for name in self._network.names}

    def random_pair(self, params: Params, key: Array) -> Params:
        """The weights of two different critics (REDQ, Chen et al. 2021)."""
        count = self._settings.critics
        draw = uniform_integers([], count * (count - 1), key)
        pair = tf.stack([draw, draw + 1 + draw // count]) % count
        return {name: tf.gather(x, pair) for name, x in self.trainable(params).items()}

    def __call__(
        self, params: Params, obs: Array, actions: Array, dropout_key: Array | None = None
    ) -> Array:
        """Q(s, a) as `[critic, row]`, in the reward's units, for actions in [−1, 1]."""
        network, count = self._network, params[self._network.names[0]].shape[0]
        inputs = self._policy.scaled(params, obs, xp)
        if self._settings.action_values:
            inputs = tf.concat([inputs, actions], axis=-1)
        inputs = tf.broadcast_to(inputs, [count, *inputs.shape])
        if dropout_key is not None and isinstance(network, MLP) and network.dropout:
            noise = [
                0.5 + 0.5 * uniform_noise([*inputs.shape[:2], width], dropout_key + layer)
                for layer, width in enumerate(network.sizes[1:-1])
            ]
            outputs = network.apply(params, inputs, xp, noise)
        else:
            outputs = network.apply(params, inputs, xp)
        low, high = tf.unstack(params["value_bounds"])
        return (high + low) / 2 + (high - low) / 2 * outputs[..., 0]


def value_bounds(
    rewards: Array, continues: Array, valid: Array, discount: float, terminates: Array
) -> Array:
    """The values of earning a batch's extreme reward once, and then its 1% quantile to the end.

    That gives the lower bound, and the other tail the upper one. A reward recurs only as often as
    its step `continues`. If the task `terminates`, nothing more may be earned at all, so the bounds
    take in 0.
    """

    def among_valid(x: Array) -> Array:
        return tf.reshape(tf.where(valid, x, masked_mean(x, valid)), [-1])

    once, ordered = among_valid(rewards), tf.sort(among_valid(rewards / (1 - discount * continues)))
    tail = int(_TAIL * ordered.shape[0])
    low = tf.reduce_min(once) + discount * ordered[tail]
    high = tf.reduce_max(once) + discount * ordered[-1 - tail]
    with_zero = xp.stack([xp.minimum(low, 0.0), xp.maximum(high, 0.0)])
    return tf.where(terminates, with_zero, tf.stack([low, high]))
