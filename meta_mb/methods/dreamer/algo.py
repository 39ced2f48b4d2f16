"""The update of DreamerV3 (Hafner et al. 2023): the world model, then behaviour inside it."""

from typing import Any

import numpy as np
import tensorflow as tf

from meta_mb.algos.off_policy import polyak_update
from meta_mb.algos.sequences import SequenceAlgo
from meta_mb.core import Params, Tree
from meta_mb.core.arrays import Array
from meta_mb.methods.dreamer.bfloat16 import BFLOAT16
from meta_mb.methods.dreamer.config import DreamerAlgoSettings
from meta_mb.methods.dreamer.policy import DreamerPolicy
from meta_mb.ops import distributions, masked_mean, xp
from meta_mb.ops.masked import percentile_range
from meta_mb.ops.random import gumbel_noise, normal_noise
from meta_mb.ops.returns import generalized_advantages
from meta_mb.optimizers.adam import adam_init, gradient_step

_RETURN_SCALE_RATE = 0.01  # return normalisation: of the moving average of the percentile range


def balanced_kl(
    posterior: Array, prior: Array, settings: DreamerAlgoSettings
) -> tuple[Array, Array]:
    """KL balancing with free bits: the dynamics and representation losses, and the plain KL."""

    def kl(first: Array, second: Array) -> Array:
        return tf.reduce_sum(first * (tf.math.log(first) - tf.math.log(second)), [-2, -1])

    dynamics = kl(tf.stop_gradient(posterior), prior)
    loss = settings.dynamics_weight * tf.maximum(dynamics, settings.free_nats)
    representation = tf.maximum(kl(posterior, tf.stop_gradient(prior)), settings.free_nats)
    return loss + settings.representation_weight * representation, dynamics


class Dreamer(SequenceAlgo):
    """Inside, arrays are `[time · sequence, size]`, with time as the slower axis."""

    policy: DreamerPolicy
    settings: DreamerAlgoSettings

    def __init__(self, policy: DreamerPolicy, settings: DreamerAlgoSettings | None = None) -> None:
        super().__init__(policy, settings := settings or DreamerAlgoSettings())
        self.length = settings.sequence_length
        self._follows_dynamics = settings.actor_gradient == "dynamics" and not policy.spec.discrete

    @property
    def _xp(self) -> Any:
        return BFLOAT16 if self.settings.bfloat16 else xp

    def init(self, params: Params) -> Tree:
        adams = {name: adam_init(x) for name, x in self._groups(params).items()}
        target_critic = {name: params[name] for name in self.policy.critic.names}
        return adams | {"slow": target_critic, "spread": np.zeros((), np.float32)}

    def prepared(self, params: Params, batch: Tree) -> Tree:
        parts = self.policy.encoder.parts(params, batch["observations"])
        deter, is_stored = batch["memory"][:, :, 0], self.settings.first_memory == "stored"
        return parts | {"memory": deter if is_stored else np.zeros_like(deter)}

    def update_once(self, params: Params, state: Tree, batch: Tree, rate: Array, key: Array) -> Any:
        groups, size = self._groups(params), batch["weights"].shape[0]
        world, world_adam, (_, (logged, errors, features)) = gradient_step(
            lambda: self.world_objective(params, batch, key),
            groups["world"],
            state["world"],
            rate,
            self.settings,
        )
        features = tf.reshape(features, [self.length + 1, size, -1])
        starts = np.s_[:: self.settings.start_every]
        counts = tf.reshape(tf.transpose(batch["acts"])[starts], [-1])
        first = tf.reshape(features[starts], [counts.shape[0], -1])
        behaviour, behaviour_adam, (_, (more, return_scale)) = gradient_step(
            lambda: self.behaviour_objective(params | world, state, first, counts, key + 1),
            groups["behaviour"],
            state["behaviour"],
            rate * self.settings.actor_rate_share,
            self.settings,
        )
        target_critic = polyak_update(state["slow"], behaviour, self.settings.target_rate)
        adams = {"world": world_adam, "behaviour": behaviour_adam}
        state = adams | {"slow": target_critic, "spread": return_scale}
        deter = tf.transpose(features[..., : self.policy.settings.memory_size], [1, 0, 2])
        return world | behaviour, state, logged | more, errors, {"memory": deter}

    def world_objective(self, params: Params, batch: Tree, key: Array) -> tuple[Array, Any]:
        """The loss; values for the log, each sequence's loss, and the features."""
        policy, settings, xp = self.policy, self.settings, self._xp
        parts: Tree = {name: _by_time(batch[name]) for name in ("vector", "image") if name in batch}
        deter, stoch, posterior = self._observe(params, parts, batch, key)
        features = tf.concat([deter, stoch], -1)
        # An entry's reward is that of the action before it.
        follows = _by_time(tf.pad(batch["acts"][:, :-1], [[0, 0], [1, 0]]))
        rewards = _by_time(tf.pad(batch["rewards"][:, :-1], [[0, 0], [1, 0]]))
        valid, continues = follows | _by_time(batch["acts"]), _by_time(~batch["ends"])
        targets = policy.encoder.targets(parts, xp)
        weights = {"vector": settings.vector_weight, "image": settings.image_weight}
        reconstruction = sum(
            weights[name] * tf.reduce_sum(tf.square(x - targets[name]), -1)
            for name, x in policy.decoder.apply(params, features, xp).items()
        )
        reward = policy.rewards.loss(policy.reward.apply(params, features, xp), rewards, xp)
        logit = policy.continue_head.apply(params, features, xp)[:, 0]
        terms = {
            "ReconstructionLoss": reconstruction,
            "RewardCrossEntropy": tf.where(follows, reward, 0.0),
            "ContinueLoss": tf.math.softplus(tf.where(continues, -logit, logit)),
        }
        balanced, kl = balanced_kl(posterior, policy.rssm.prior(params, deter, xp), settings)
        losses = tf.where(valid, sum(terms.values(), balanced), 0.0)
        losses = tf.reshape(losses, [-1, batch["weights"].shape[0]])
        loss = masked_mean(tf.reshape(losses * batch["weights"], [-1]), valid)
        logged = {name: masked_mean(x, valid) for name, x in (terms | {"LatentKL": kl}).items()}
        return loss, (logged, tf.reduce_mean(losses, 0), features)

    def behaviour_objective(
        self, params: Params, state: Tree, first: Array, counts: Array, key: Array
    ) -> tuple[Array, Any]:
        """The actor's and the critic's loss on rollouts imagined from `first`, where that `counts`.

        The critic learns λ-returns, and is regularised towards its target network (`slow`).
        """
        policy, settings, xp, sg = self.policy, self.settings, self._xp, tf.stop_gradient
        features, samples = self._imagine(params, first, key)
        features = features if self._follows_dynamics else sg(features)
        frozen = {name: sg(x) for name, x in params.items()}
        acting, reached = sg(features[: -first.shape[0]]), features[first.shape[0] :]

        def by_start(x: Array) -> Array:
            return tf.transpose(tf.reshape(x, [-1, first.shape[0]]))

        rewards = by_start(policy.rewards.mean(policy.reward.apply(frozen, reached, xp), xp))
        continues = by_start(tf.sigmoid(policy.continue_head.apply(frozen, reached, xp)))
        discounts = settings.discount * continues
        logits = policy.critic.apply(params, acting, xp)
        values = sg(by_start(policy.values.mean(logits, xp)))
        next_values = by_start(policy.values.mean(policy.critic.apply(frozen, reached, xp), xp))
        never = tf.zeros(rewards.shape, tf.bool)
        own = tf.concat([values[:, :1], next_values[:, :-1]], 1)
        returns = own + generalized_advantages(
            rewards, own, next_values, never, never, discounts, settings.gae_lambda
        )
        change = percentile_range(sg(returns), counts) - state["spread"]
        return_scale = state["spread"] + _RETURN_SCALE_RATE * change
        advantages = (returns - values) / tf.maximum(return_scale, 1.0)
        distribution = policy.distribution(params, acting, xp)
        if not self._follows_dynamics:
            log_probs = by_start(distributions.log_likelihood(distribution, sg(samples)))
            advantages = sg(advantages) * log_probs  # REINFORCE
        entropy = by_start(distributions.entropy(distribution))
        target_values = policy.values.mean(policy.critic.apply(state["slow"], acting, xp), xp)
        two_hot = sum(policy.values.encode(x, xp) for x in (_by_time(sg(returns)), target_values))
        critic = by_start(-distributions.log_likelihood({"logits": logits}, two_hot))
        weights = sg(tf.math.cumprod(discounts, 1, exclusive=True))
        losses = weights * (critic - advantages - settings.entropy_weight * entropy)
        logged = {"ValueCrossEntropy": critic, "Entropy": entropy, "ImaginedValue": returns}
        logged = {name: tf.reduce_mean(masked_mean(x, counts)) for name, x in logged.items()}
        return tf.reduce_mean(masked_mean(losses, counts)), (logged, return_scale)

    def _observe(self, params: Params, parts: Tree, batch: Tree, key: Array) -> list[Array]:
        """The deterministic states, stochastic states and posteriors along the sequences."""
        rssm, xp = self.policy.rssm, self._xp
        shape = [self.length + 1, batch["weights"].shape[0]]
        embeddings = rssm.embed(params, self.policy.encoder.apply(params, parts, xp), xp)

        def step(last: tuple[Array, ...], now: tuple[Array, ...]) -> tuple[Array, ...]:
            (deter, *_), (embed, action, noise) = last, now
            posterior = rssm.posterior(params, deter, embed, xp)
            stoch = rssm.sample(posterior, noise, xp)
            return rssm.next_deter(params, deter, stoch, action, xp), deter, stoch, posterior

        inputs = (
            tf.reshape(embeddings, [*shape, -1]),
            tf.transpose(batch["actions"], [1, 0, 2]),
            gumbel_noise([*shape, self.policy.stoch_size], key),
        )
        like = step((batch["memory"],), tuple(x[0] for x in inputs))
        _, *results = tf.scan(step, inputs, (batch["memory"], *map(tf.zeros_like, like[1:])))
        return [tf.reshape(x, [-1, *x.shape[2:]]) for x in results]

    def _imagine(self, params: Params, first: Array, key: Array) -> tuple[Array, Array]:
        """The features from `first` on, and the actor's draws at all but the last."""
        policy, xp, shape = self.policy, self._xp, [self.settings.horizon, first.shape[0]]
        if not self._follows_dynamics:
            params = {name: tf.stop_gradient(x) for name, x in params.items()}

        def step(last: tuple[Array, Array], noise: tuple[Array, Array]) -> tuple[Array, Array]:
            distribution = policy.distribution(params, tf.stop_gradient(last[0]), xp)
            sample, action = policy.sample(distribution, noise[0], xp)
            deter, stoch = tf.split(last[0], [-1, policy.stoch_size], -1)
            deter = policy.rssm.next_deter(params, deter, stoch, action, xp)
            stoch = policy.rssm.sample(policy.rssm.prior(params, deter, xp), noise[1], xp)
            return tf.concat([deter, stoch], -1), sample

        draw = gumbel_noise if policy.spec.discrete else normal_noise
        noise = (
            draw([*shape, policy.spec.action_width], key),
            gumbel_noise([*shape, policy.stoch_size], key + 1),
        )
        steps = tf.scan(step, noise, (first, noise[0][0]))
        features, samples = (tf.reshape(x, [-1, x.shape[-1]]) for x in steps)
        return tf.concat([first, features], 0), samples

    def _groups(self, params: Params) -> dict[str, Params]:
        policy = self.policy
        groups = {"world": policy.world, "behaviour": policy.behaviour}
        return {k: {n: params[n] for x in group for n in x.names} for k, group in groups.items()}


def _by_time(x: Array) -> Array:
    """From `[sequence, time, ...]` to `[time · sequence, ...]`."""
    return tf.reshape(tf.transpose(x, [1, 0, *range(2, len(x.shape))]), [-1, *x.shape[2:]])
