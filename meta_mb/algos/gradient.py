"""Proximal policy optimisation (Schulman et al. 2017)."""

import tensorflow as tf

from meta_mb.algos.algo import SurrogateAlgo, Update
from meta_mb.algos.objectives import action_distribution, advantages, compare
from meta_mb.core import Params, Trajectories, Tree
from meta_mb.core.arrays import Array, to_numpy
from meta_mb.core.settings import PPOSettings
from meta_mb.ops import masked_mean
from meta_mb.optimizers import adam_init, adam_step
from meta_mb.policies import Policy


class PPO(SurrogateAlgo):
    """Takes Adam steps on −mean(min(r·A, clip(r, 1 ± ε)·A)), where r = π/π_old."""

    def __init__(self, policy: Policy, settings: PPOSettings | None = None) -> None:
        super().__init__(policy)
        self.settings = settings or PPOSettings()
        self._adam_step = tf.function(adam_step, jit_compile=True, autograph=False)

    def init(self, params: Params) -> Tree:
        return adam_init(self.policy.trainable(params))

    def update(self, params: Params, state: Tree, batch: Trajectories) -> Update:
        batch = tf.nest.map_structure(tf.convert_to_tensor, batch)
        losses = []
        for _ in range(self.settings.epochs):
            gradient, loss = self.gradient(batch, params)
            losses.append(loss)
            weights, state = self._adam_step(
                self.policy.trainable(params), gradient, state, self.settings.learning_rate
            )
            params = {**params, **weights}
        loss, kl = self.evaluate(batch, params)
        metrics = {"KL": kl, "SurrogateGain": losses[0] - loss}
        return Update(to_numpy(params), to_numpy(state), metrics)

    def objective(self, batch: Trajectories, params: Params) -> tuple[Array, Array]:
        ratio, kl = compare(action_distribution(self.policy, params, batch), batch)
        clipped = tf.clip_by_value(ratio, 1 - self.settings.clip, 1 + self.settings.clip)
        gains = advantages(batch)
        return -masked_mean(tf.minimum(ratio * gains, clipped * gains), batch.valid), kl
