"""The update of PEARL (Rakelly et al. 2019): SAC, with an encoder that the critics' loss trains."""

from typing import Any

import numpy as np
import tensorflow as tf

from meta_mb.algos.off_policy import Stepped
from meta_mb.algos.sac import SAC
from meta_mb.core import Params, Tree
from meta_mb.core.arrays import Array
from meta_mb.methods.pearl.config import PEARLSettings
from meta_mb.networks.network import STOCK, Networks
from meta_mb.ops import xp
from meta_mb.ops.random import normal_noise
from meta_mb.optimizers.adam import gradient_step
from meta_mb.policies.context import ContextPolicy


class PEARL(SAC):
    """A minibatch holds its tasks' transitions in turn, and a `[task, step, size]` `context`.

    `policy` is the actor within the acting policy. It takes the code z without its gradient.
    """

    settings: PEARLSettings

    def __init__(
        self, acting: ContextPolicy, settings: PEARLSettings, networks: Networks = STOCK
    ) -> None:
        super().__init__(acting.inner, settings, networks)
        self._acting, self.context_encoder = acting, acting.encoder

    def first_params(self, rng: np.random.Generator) -> Params:
        return super().first_params(rng) | self._acting.first_encoder(rng)

    def critic_weights(self, params: Params) -> Params:
        return super().critic_weights(params) | {
            x: params[x] for x in self.context_encoder.network.names
        }

    def draw_noise(self, updates: int, rows: int, key: Array) -> Array:
        """SAC's, and beside it the noise of the codes."""
        return normal_noise(
            [updates, 2, rows, self.policy.spec.action_size + self.context_encoder.size], key
        )

    def codes(self, params: Params, context: Array, noise: Array) -> tuple[Array, Array]:
        """A sample of each task's posterior, and its KL divergence from the prior N(0, I)."""
        flat = tf.reshape(context, [1, -1, context.shape[-1]])
        evidence = tf.reshape(
            self.context_encoder.evidence(params, flat, xp), [*context.shape[:2], -1]
        )
        mean, variance = self.context_encoder.posterior(tf.reduce_sum(evidence, axis=1), xp)
        kl = 0.5 * tf.reduce_sum(tf.square(mean) + variance - 1 - tf.math.log(variance), axis=-1)
        return mean + tf.sqrt(variance) * noise, kl

    def update_once(self, params: Params, state: Tree, batch: Tree, noise: Array) -> Stepped:
        noise, code_noise = tf.split(noise, [self.policy.spec.action_size, -1], axis=-1)
        batch = batch | {"code_noise": code_noise[0, : self.settings.meta_batch]}
        codes = self._codes_by_row(params, batch)[0]
        coded = {x: tf.concat([batch[x], codes], -1) for x in ("observations", "next_observations")}
        return super().update_once(params, state, batch | coded, noise)

    def critic_step(self, params: Params, state: Tree, batch: Tree, noise: Array) -> Stepped:
        obs = batch["observations"][:, : self.policy.spec.observation_size]
        target_q = self.td_targets(params, state["targets"], batch, noise)

        def loss() -> tuple[Array, Any]:
            codes, kl = self._codes_by_row(params, batch)
            q = self.critics(params, tf.concat([obs, codes], -1), batch["actions"], xp)
            error = tf.reduce_mean(tf.square(q - target_q))
            return 2 * error + self.settings.kl_weight * tf.reduce_mean(kl), (error, q - target_q)

        weights, adam, (_, (error, errors)) = gradient_step(
            loss, self.critic_weights(params), state["critics"], self.learning_rate(params)
        )
        return weights, adam, error, errors

    def _codes_by_row(self, params: Params, batch: Tree) -> tuple[Array, Array]:
        codes, kl = self.codes(params, batch["context"], batch["code_noise"])
        return tf.repeat(codes, self.settings.minibatch_size, axis=0), kl
