"""The update of ReBRAC (Tarasov et al. 2023)."""

from typing import Any

import numpy as np
import tensorflow as tf

from meta_mb.algos.off_policy import ReplayAlgo, Stepped, polyak_update, scheduled
from meta_mb.core import Params, Tree
from meta_mb.core.arrays import Array
from meta_mb.methods.rebrac.config import ReBRACSettings
from meta_mb.networks.network import STOCK, Networks
from meta_mb.ops import xp
from meta_mb.optimizers.adam import adam_init, gradient_step
from meta_mb.policies import Policy
from meta_mb.policies.critics import TwinCritics

_SATURATION, _SATURATION_WEIGHT = 2.5, 0.01  # far beyond that, no gradient leads back


class ReBRAC(ReplayAlgo):
    """TD3 with layer norm in the critics. Minibatches also have the data's `next_actions`."""

    logged = ("CriticLoss", "QValue", "ActionDistance")

    def __init__(
        self, policy: Policy, settings: ReBRACSettings | None = None, networks: Networks = STOCK
    ) -> None:
        super().__init__(policy)
        self.settings = settings or ReBRACSettings()
        self.critics = TwinCritics(policy, self.settings.hidden_sizes, networks, norm="layer")

    def first_params(self, rng: np.random.Generator) -> Params:
        return super().first_params(rng) | self.critics.init(rng)

    def trainable(self, params: Params) -> Params:
        return self.policy.trainable(params) | self.critics.trainable(params)

    def init(self, params: Params) -> Tree:
        return {
            "targets": self.trainable(params),
            "actor": adam_init(self.policy.trainable(params)),
            "critics": adam_init(self.critics.trainable(params)),
        }

    def td_targets(self, targets: Params, batch: Tree, noise: Array) -> Array:
        """r + discount · (min Q′(s′, a′) − β₂·‖a′ − the data's a′‖²), with a′ from π′ and noise."""
        settings, next_obs = self.settings, batch["next_observations"]
        noise = tf.clip_by_value(
            settings.target_noise * noise, -settings.noise_clip, settings.noise_clip
        )
        actions = tf.clip_by_value(self._actions(targets, next_obs) + noise, -1, 1)
        values = tf.reduce_min(self.critics(targets, next_obs, actions, xp), axis=0)
        values -= settings.critic_penalty * _distance(actions, batch["next_actions"])
        return batch["rewards"] / targets["reward_scale"] + batch["discounts"] * values

    def actor_loss(self, params: Params, batch: Tree) -> Array:
        """β₁·‖π(s) − a‖² − Q(s, π(s)) / mean |Q|, and a term that keeps tanh from saturating."""
        means = self.policy.distribution(params, batch["observations"], xp)["mean"]
        actions, excess = tf.tanh(means), tf.nn.relu(tf.abs(means) - _SATURATION)
        q = tf.reduce_min(self.critics(params, batch["observations"], actions, xp), axis=0)
        penalty = self.settings.actor_penalty * _distance(actions, batch["actions"])
        penalty += _SATURATION_WEIGHT * tf.reduce_sum(tf.square(excess), axis=-1)
        return tf.reduce_mean(penalty - q / tf.stop_gradient(tf.reduce_mean(tf.abs(q)) + 1e-8))

    def update_once(self, params: Params, state: Tree, batch: Tree, noise: Array) -> Stepped:
        settings, rate = self.settings, scheduled(self.settings.learning_rate, params)
        batch = {name: tf.cast(x, tf.float32) for name, x in batch.items()}
        target_q = self.td_targets(params | state["targets"], batch, noise[0])

        def critic_loss() -> tuple[Array, Array]:
            q = self.critics(params, batch["observations"], batch["actions"], xp)
            return tf.reduce_mean(tf.square(q - target_q)), q

        critics, critic_adam, (loss, q) = gradient_step(
            critic_loss, self.critics.trainable(params), state["critics"], rate
        )
        kept = self.policy.trainable(params), state["actor"], state["targets"]

        def actor_step() -> Any:
            own = {name: tf.identity(x) for name, x in kept[0].items()}
            actor, adam, _ = gradient_step(
                lambda: (self.actor_loss(params | critics | own, batch), None), own, kept[1], rate
            )
            return actor, adam, polyak_update(kept[2], actor | critics, settings.target_rate)

        is_due = critic_adam["steps"] % settings.policy_delay == 0
        actor, actor_adam, targets = tf.cond(is_due, actor_step, lambda: kept)
        distance = _distance(
            self._actions(params, batch["observations"][:16]), batch["actions"][:16]
        )
        logged = tf.stack([loss, tf.reduce_mean(q), tf.reduce_mean(distance)])
        state = {"targets": targets, "actor": actor_adam, "critics": critic_adam}
        return actor | critics, state, logged, tf.abs(q[0] - target_q)

    def _actions(self, params: Params, obs: Array) -> Array:
        return tf.tanh(self.policy.distribution(params, obs, xp)["mean"])


def _distance(actions: Array, others: Array) -> Array:
    return tf.reduce_sum(tf.square(actions - others), axis=-1)
