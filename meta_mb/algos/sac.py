"""Soft actor-critic (Haarnoja et al. 2018)."""

from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from meta_mb.algos.algo import Update
from meta_mb.algos.objectives import policy_outputs
from meta_mb.algos.off_policy import ReplayAlgo, Stepped, polyak_update, scheduled
from meta_mb.core import Params, Tree, UserError
from meta_mb.core.arrays import Array
from meta_mb.core.settings import SACSettings
from meta_mb.networks.network import STOCK, Networks
from meta_mb.ops import distributions, xp
from meta_mb.ops.extra_loss import ExtraLoss, LossBatch
from meta_mb.ops.precision import tracing_in
from meta_mb.optimizers.adam import adam_init, gradient_step
from meta_mb.policies import Policy
from meta_mb.policies.critics import Critics, TwinCritics
from meta_mb.policies.feedforward import split_encoder


class SAC(ReplayAlgo):
    """Clipped double Q-learning, a squashed Gaussian actor and a learned temperature α.

    Attributes:
        encoder: The policy's, for images. As in DrQ, the critics share it, and alone train it.
        actor: The policy behind that encoder.
    """

    logged = ("CriticLoss", "QValue", "Entropy", "ExtraLoss")
    extra_loss: ExtraLoss | None = None

    def __init__(
        self, policy: Policy, settings: SACSettings | None = None, networks: Networks = STOCK
    ) -> None:
        super().__init__(policy)
        if policy.spec.action_kind == "multi-discrete":
            raise UserError("this method takes one discrete action, not several at once")
        self.settings = settings or SACSettings()
        self.encoder, self.actor = split_encoder(policy)
        self.critics = self.build_critics(
            networks if self.encoder is None else replace(networks, encoder=None)
        )

    def build_critics(self, networks: Networks) -> Critics:
        return TwinCritics(self.actor, self.settings.hidden_sizes, networks)

    def first_params(self, rng: np.random.Generator) -> Params:
        params = super().first_params(rng) | self.critics.init(rng)
        return params | {"log_temperature": np.log([self.settings.temperature], dtype=np.float32)}

    def trainable(self, params: Params) -> Params:
        return self._actor_weights(params) | self.critic_weights(params)

    def init(self, params: Params) -> Tree:
        return {
            "targets": self.critics.trainable(params),
            "actor": adam_init(self._actor_weights(params)),
            "critics": adam_init(self.critic_weights(params)),
        }

    def critic_weights(self, params: Params) -> Params:
        """All that the critics' loss trains."""
        names = self.encoder.names if self.encoder else []
        return self.critics.trainable(params) | {name: params[name] for name in names}

    def features(self, params: Params, obs: Array) -> Array:
        """What the actor and the critics take."""
        obs = tf.cast(obs, tf.float32)
        return (
            self.encoder.apply(params, self.policy.scaled(params, obs, xp), xp)
            if self.encoder
            else obs
        )

    def soft_terms(self, params: Params, features: Array, noise: Array) -> tuple[Array, Array]:
        """min Q(s, a) and log π(a|s) for each row, with a from the policy."""
        actions, log_likelihoods = self._sample_actions(params, features, noise)
        return tf.reduce_min(self.critics(params, features, actions, xp), axis=0), log_likelihoods

    def target_entropy(self) -> float:
        return self.settings.target_entropy * self.policy.spec.action_size

    def update(self, params: Params, state: Tree, batch: Tree, rng: np.random.Generator) -> Update:
        update = super().update(params, state, batch, rng)
        if self.extra_loss is None:
            del update.metrics["ExtraLoss"]
        update.metrics["Perplexity"] = float(np.exp(update.metrics["Entropy"]))
        update.metrics["Temperature"] = float(np.exp(update.params["log_temperature"][0]))
        return update

    def learning_rate(self, params: Params) -> Array:
        return scheduled(self.settings.learning_rate, params)

    def td_targets(self, params: Params, targets: Params, batch: Tree, noise: Array) -> Array:
        """r + discount · (min Q′(s′, a′) − α·log π(a′|s′)), with a′ from the policy."""
        features = self.features(params, batch["next_observations"])
        values, log_likelihoods = self.soft_terms(params | targets, features, noise)
        values -= tf.exp(params["log_temperature"]) * log_likelihoods
        return batch["rewards"] / params["reward_scale"] + batch["discounts"] * values

    def critic_step(self, params: Params, state: Tree, batch: Tree, noise: Array) -> Stepped:
        """The critics' new weights and Adam's state, their loss, and the TD errors of both."""
        target_q = self.td_targets(params, state["targets"], batch, noise)

        def critic_loss() -> tuple[Array, Array]:
            features = self.features(params, batch["observations"])
            errors = self.critics(params, features, batch["actions"], xp) - target_q
            return tf.reduce_mean(batch["weights"] * tf.square(errors)), errors

        weights, adam, (loss, errors) = gradient_step(
            critic_loss,
            self.critic_weights(params),
            state["critics"],
            self.learning_rate(params),
        )
        return weights, adam, loss, errors

    def update_once(self, params: Params, state: Tree, batch: Tree, noise: Array) -> Stepped:
        settings, obs = self.settings, self.features(params, batch["observations"])
        critics, critic_adam, loss, errors = self.critic_step(params, state, batch, noise[0])

        def actor_loss() -> tuple[Array, Any]:
            q, log_likelihoods = self.soft_terms(params | critics, obs, noise[1])
            value = tf.reduce_mean(q)
            entropy = -tf.reduce_mean(log_likelihoods)
            log_temperature = params["log_temperature"][0]
            excess = entropy - self.target_entropy()
            temperature_loss = log_temperature * tf.stop_gradient(excess)
            bonus = tf.stop_gradient(tf.exp(log_temperature)) * entropy
            extra, weight = self._extra_loss(params, batch)
            return temperature_loss - value - bonus + weight * extra, (value, entropy, extra)

        actor, actor_adam, (_, logged) = gradient_step(
            actor_loss, self._actor_weights(params), state["actor"], self.learning_rate(params)
        )
        targets = polyak_update(state["targets"], critics, settings.target_rate)
        state = {"targets": targets, "actor": actor_adam, "critics": critic_adam}
        return actor | critics, state, tf.stack([loss, *logged]), tf.reduce_mean(tf.abs(errors), 0)

    def _updates(self, *arguments: Any) -> Stepped:
        with tracing_in(self.settings.precision):
            return super()._updates(*arguments)

    def _extra_loss(self, params: Params, batch: Tree) -> tuple[Array, float]:
        """Its value and its weight."""
        if self.extra_loss is None:
            return tf.zeros([]), 0.0
        center, radius = self.policy.spec.action_frame()
        actions = center + radius * tf.cast(batch["actions"], tf.float32)
        if self.policy.spec.discrete:
            actions = (
                self.policy.spec.action_low + tf.cast(tf.argmax(actions, -1), tf.float32)[:, None]
            )
        columns = {name: batch[name] for name in ("observations", "rewards", "next_observations")}
        valid = tf.ones_like(batch["rewards"], tf.bool)
        steps = LossBatch.of(valid, **columns, actions=actions)
        outputs = policy_outputs(self.policy, params, steps.observations, valid)
        return self.extra_loss(steps, outputs), self.extra_loss.weight

    def _sample_actions(self, params: Params, obs: Array, noise: Array) -> tuple[Array, Array]:
        """Reparameterised actions in [−1, 1], and their log-probabilities."""
        return distributions.squashed_sample(self.actor.distribution(params, obs, xp), noise)

    def _actor_weights(self, params: Params) -> Params:
        """The policy's, and the temperature, whose step is taken with theirs."""
        learned = ["log_temperature"] if self.settings.learn_temperature else []
        return self.actor.trainable(params) | {name: params[name] for name in learned}
