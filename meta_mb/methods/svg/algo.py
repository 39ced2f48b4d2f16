"""Stochastic value gradients over one step, SVG(1) (Heess et al. 2015)."""

from typing import Any

import numpy as np
import tensorflow as tf

from meta_mb.algos.algo import Update
from meta_mb.algos.off_policy import ReplayAlgo, Stepped, polyak_update, scheduled
from meta_mb.core import Params, Tree, UserError
from meta_mb.core.arrays import Array, leading_size, take
from meta_mb.dynamics.ensemble import DynamicsEnsemble
from meta_mb.dynamics.model import is_sound
from meta_mb.methods.svg.config import SVGSettings
from meta_mb.networks.mlp import MLP
from meta_mb.networks.network import STOCK, Networks
from meta_mb.ops import distributions, masked_mean, xp
from meta_mb.ops.gradients import with_finite_gradient
from meta_mb.ops.masked import masked
from meta_mb.optimizers.adam import adam_init, gradient_step
from meta_mb.policies import Policy


class SVG(ReplayAlgo):
    """Ascends r + γ·V(s′) through the model, along transitions that really happened.

    The policy's and the model's noise are inferred so that they give the stored action and next
    observation. `update` takes the minibatches and the model's parameters. A transition also has
    its `samples`, and their `log_likelihoods` under the policy that drew them.
    """

    logged = ("ValueLoss", "ImportanceWeight", "KL", "PolicyStd", "DivergedShare")

    def __init__(
        self,
        policy: Policy,
        model: DynamicsEnsemble,
        settings: SVGSettings | None = None,
        networks: Networks = STOCK,
    ) -> None:
        if model.memory_size:
            raise UserError("svg needs a model without memory; set model.cell to none")
        super().__init__(policy)
        self.model, self.settings = model, settings or SVGSettings()
        sizes = policy.spec.observation_size, *self.settings.hidden_sizes, 1
        self._value_network = networks.build("value", MLP(sizes, "silu", "value_"), policy.spec)

    def first_params(self, rng: np.random.Generator) -> Params:
        return super().first_params(rng) | self._value_network.init(rng, output_scale=0.1)

    def trainable(self, params: Params) -> Params:
        return self.policy.trainable(params) | self._value_weights(params)

    def init(self, params: Params) -> Tree:
        value, actor = self._value_weights(params), self.policy.trainable(params)
        return {"targets": value, "value": adam_init(value), "actor": adam_init(actor)}

    def update(self, params: Params, state: Tree, batch: Any, rng: np.random.Generator) -> Update:
        rows, members = batch[0], self.model.elites(batch[1])
        member = take(members, int(rng.integers(leading_size(members))))
        update = super().update(params | {"model": member, "before": params}, state, rows, rng)
        return update._replace(params={name: update.params[name] for name in params})

    def importance_weights(self, params: Params, batch: Tree) -> Array:
        """π(a|s) over the likelihood when the action was drawn, up to `max_weight`."""
        distribution = self.policy.distribution(params, batch["observations"], xp)
        log_probs = distributions.log_likelihood(distribution, batch["samples"])
        return tf.minimum(tf.exp(log_probs - batch["log_likelihoods"]), self.settings.max_weight)

    def one_step_values(self, params: Params, model: Params, batch: Tree) -> tuple[Array, Array]:
        """r + γ·V(s′), differentiable in the policy, and where the model was sound."""
        obs = batch["observations"]
        now = self.policy.distribution(params, obs, xp)
        noise = tf.stop_gradient((batch["samples"] - now["mean"]) * tf.exp(-now["log_std"]))
        action = with_finite_gradient(self.policy.act(params, obs, noise, xp)[0])
        model_noise = self.model.noise_of(model, obs, action, batch["next_observations"])
        next_obs, reward, _ = self.model.step(model, obs, action, tf.stop_gradient(model_noise))
        sound = is_sound(next_obs, reward)
        next_values = batch["discounts"] * self._value(params, masked(next_obs, sound))
        return masked(reward, sound) / params["reward_scale"] + next_values, sound

    def update_once(self, params: Params, state: Tree, batch: Tree, noise: Array) -> Stepped:
        settings, batch = self.settings, {name: tf.cast(x, tf.float32) for name, x in batch.items()}
        obs, ratios = batch["observations"], self.importance_weights(params, batch)
        weights = ratios / (tf.reduce_mean(ratios) + 1e-8)
        next_values = self._value(params | state["targets"], batch["next_observations"])
        td_targets = batch["rewards"] / params["reward_scale"] + batch["discounts"] * next_values

        def value_loss() -> tuple[Array, Array]:
            errors = self._value(params, obs) - td_targets
            return tf.reduce_mean(weights * tf.square(errors)), errors

        value, value_adam, (loss, errors) = gradient_step(
            value_loss,
            self._value_weights(params),
            state["value"],
            scheduled(settings.value_rate, params),
        )

        def actor_loss() -> tuple[Array, Any]:
            gains, sound = self.one_step_values(params | value, params["model"], batch)
            old, new = (self.policy.distribution(x, obs, xp) for x in (params["before"], params))
            kl = tf.reduce_mean(distributions.kl_divergence(old, new))
            std = tf.reduce_mean(tf.exp(new["log_std"]))
            logged = kl, std, 1 - tf.reduce_mean(tf.cast(sound, tf.float32))
            return settings.kl_weight * kl - masked_mean(weights * gains, sound), logged

        actor, actor_adam, (_, logged) = gradient_step(
            actor_loss,
            self.policy.trainable(params),
            state["actor"],
            scheduled(settings.learning_rate, params),
        )
        targets = polyak_update(state["targets"], value, settings.target_rate)
        state = {"targets": targets, "value": value_adam, "actor": actor_adam}
        logged = tf.stack([loss, tf.reduce_mean(ratios), *logged])
        return actor | value, state, logged, tf.abs(errors)

    def _value(self, params: Params, obs: Array) -> Array:
        return self._value_network.apply(params, self.policy.scaled(params, obs, xp), xp)[..., 0]

    def _value_weights(self, params: Params) -> Params:
        return {name: params[name] for name in self._value_network.names}
