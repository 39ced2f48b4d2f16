"""SAC with the critic of XQC (Palenicek et al. 2025): batch norm, weight norm and a C51 loss."""

from itertools import pairwise
from typing import Any

import numpy as np
import tensorflow as tf

from meta_mb.algos.off_policy import Stepped
from meta_mb.algos.sac import SAC
from meta_mb.core import Params, Tree, UserError
from meta_mb.core.arrays import Array
from meta_mb.core.settings import SACSettings
from meta_mb.networks.mlp import per_row
from meta_mb.networks.network import Networks
from meta_mb.networks.transforms import TwoHot, log_softmax
from meta_mb.ops import xp
from meta_mb.optimizers.adam import gradient_step
from meta_mb.policies import Policy

_ATOMS = 101
_REWARD_LIMIT = 2.5  # the last atom is the value of earning this scaled reward for ever
_MOMENTUM, _EPSILON = 0.99, 1e-3  # of batch normalisation


class CategoricalCritics:
    """Two networks `critic_*`, stacked on a leading axis, that give the return's distribution.

    Batch normalisation comes first, and then between each product and its ReLU.
    """

    def __init__(self, policy: Policy, settings: SACSettings) -> None:
        self._policy, spec = policy, policy.spec
        self._sizes = (spec.observation_size + spec.action_size, *settings.hidden_sizes, _ATOMS)
        self._layers = range(len(self._sizes) - 1)
        limit = _REWARD_LIMIT / (1 - min(settings.discount, 1 - 1 / max(spec.horizon, 2)))
        self.atoms = TwoHot(np.linspace(-limit, limit, _ATOMS))

    def init(self, rng: np.random.Generator) -> Params:
        params = {"critic_bias": np.zeros((2, _ATOMS))}
        for layer, (inputs, outputs) in enumerate(pairwise(self._sizes)):
            params[f"critic_w{layer}"] = rng.standard_normal((2, inputs, outputs))
            for name, first in {"gain": 1, "shift": 0, "mean": 0, "variance": 1}.items():
                params[f"critic_{name}{layer}"] = np.full((2, inputs), first)
        return self.with_unit_norms({name: np.float32(x) for name, x in params.items()}, np)

    def trainable(self, params: Params) -> Params:
        return {"critic_bias": params["critic_bias"]} | self._named(params, "w", "gain", "shift")

    def statistics(self, params: Params) -> Params:
        """The running ones of batch normalisation."""
        return self._named(params, "mean", "variance")

    def with_unit_norms(self, params: Params, xp: Any) -> Params:
        """Weight normalisation: each unit's incoming weights get the length 1."""
        return params | {
            name: x / xp.sqrt(xp.sum(x * x, axis=-2, keepdims=True))
            for name, x in self._named(params, "w").items()
        }

    def logits(
        self, params: Params, obs: Array, actions: Array, xp: Any, is_training: bool
    ) -> tuple[Array, Params]:
        """As `[2, transition, atom]`, and the statistics used: in training, the batch's own."""
        x = xp.stack([xp.concat([self._policy.scaled(params, obs, xp), actions], axis=-1)] * 2)
        used = self.statistics(params)
        for layer in self._layers:
            mean, variance = f"critic_mean{layer}", f"critic_variance{layer}"
            if is_training:
                used[mean], used[variance] = xp.mean(x, axis=1), xp.var(x, axis=1)
            gain = params[f"critic_gain{layer}"] / xp.sqrt(used[variance] + _EPSILON)
            x = x * per_row(gain) + per_row(params[f"critic_shift{layer}"] - gain * used[mean])
            x = xp.matmul(xp.maximum(x, 0.0) if layer else x, params[f"critic_w{layer}"])
        return x + per_row(params["critic_bias"]), used

    def __call__(self, params: Params, obs: Array, actions: Array, xp: Any = np) -> Array:
        """Both values, as `[2, transition]`."""
        return self.atoms.mean(self.logits(params, obs, actions, xp, is_training=False)[0], xp)

    def _named(self, params: Params, *kinds: str) -> Params:
        names = [f"critic_{kind}{layer}" for kind in kinds for layer in self._layers]
        return {name: params[name] for name in names}


def projected(probabilities: Array, values: Array, atoms: np.ndarray) -> Array:
    """C51's projection: each value's probability is shared between the two even atoms around it."""
    rows, count = values.shape[0], len(atoms)
    place = tf.clip_by_value((values - atoms[0]) / (atoms[1] - atoms[0]), 0, count - 1)
    below = tf.minimum(tf.floor(place), count - 2)
    upper = probabilities * (place - below)
    index = tf.cast(below, tf.int32) + count * tf.range(rows)[:, None]
    shares, index = tf.stack([probabilities - upper, upper]), tf.stack([index, index + 1])
    return tf.reshape(tf.math.unsorted_segment_sum(shares, index, rows * count), [rows, count])


class XQC(SAC):
    """The present and the next steps pass the critics as one batch, as in CrossQ."""

    critics: CategoricalCritics

    def build_critics(self, networks: Networks) -> CategoricalCritics:
        if own := networks.given("value", "encoder"):
            raise UserError(f"algo.critic xqc takes no {own[0]} network of your own; set it to mlp")
        return CategoricalCritics(self.policy, self.settings)

    def trainable(self, params: Params) -> Params:
        return super().trainable(params) | self.critics.statistics(params)

    def critic_step(self, params: Params, state: Tree, batch: Tree, noise: Array) -> Stepped:
        critics, rows = self.critics, batch["rewards"].shape[0]
        obs = tf.cast(batch["observations"], tf.float32)
        next_obs = tf.cast(batch["next_observations"], tf.float32)
        next_actions, log_likelihoods = self._sample_actions(params, next_obs, noise)
        joint = tf.concat([obs, next_obs], 0), tf.concat([batch["actions"], next_actions], 0)

        following = critics.logits(params | state["targets"], *joint, xp, True)[0][:, rows:]
        means = critics.atoms.mean(following, xp)
        lesser = tf.where((means[0] < means[1])[:, None], following[0], following[1])
        atoms = critics.atoms.bins
        soft_values = atoms - (tf.exp(params["log_temperature"]) * log_likelihoods)[:, None]
        rewards = batch["rewards"] / params["reward_scale"]
        moved = rewards[:, None] + batch["discounts"][:, None] * soft_values
        target = projected(tf.nn.softmax(lesser), moved, atoms)

        def critic_loss() -> tuple[Array, Any]:
            logits, statistics = critics.logits(params, *joint, xp, True)
            cross_entropy = -tf.reduce_sum(target * log_softmax(logits[:, :rows], xp), axis=-1)
            return tf.reduce_mean(batch["weights"] * cross_entropy), (logits[:, :rows], statistics)

        weights, adam, (loss, (logits, statistics)) = gradient_step(
            critic_loss, critics.trainable(params), state["critics"], self.learning_rate(params)
        )
        running = {k: _MOMENTUM * params[k] + (1 - _MOMENTUM) * x for k, x in statistics.items()}
        errors = critics.atoms.mean(logits, xp) - tf.reduce_sum(target * atoms, axis=-1)
        return critics.with_unit_norms(weights, xp) | running, adam, loss, errors
