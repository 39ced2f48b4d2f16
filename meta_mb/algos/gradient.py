"""Updates by Adam: the plain policy gradient, and PPO (Schulman et al. 2017)."""

from typing import Any

import tensorflow as tf

from meta_mb.algos.algo import SurrogateAlgo, Update
from meta_mb.core import Params, Tree
from meta_mb.core.arrays import Array, to_numpy
from meta_mb.core.settings import PPOSettings, VPGSettings
from meta_mb.optimizers import adam_init, adam_step
from meta_mb.policies import Policy


class VPG(SurrogateAlgo):
    """Takes one Adam step on −mean(π/π_old · A), whose gradient is the policy gradient."""

    epochs = 1

    def __init__(self, policy: Policy, settings: VPGSettings | None = None) -> None:
        super().__init__(policy)
        self.settings = settings or VPGSettings()
        self._adam_step = tf.function(adam_step, jit_compile=True, autograph=False)

    def init(self, params: Params) -> Tree:
        return adam_init(self.trainable(params))

    def update(self, params: Params, state: Tree, batch: Any) -> Update:
        batch = tf.nest.map_structure(tf.convert_to_tensor, batch)
        losses = []
        for _ in range(self.epochs):
            gradient, loss = self.gradient(batch, params)
            losses.append(loss)
            weights, state = self._adam_step(
                self.trainable(params), gradient, state, self.settings.learning_rate
            )
            params = {**params, **weights}
        loss, values = self.evaluate(batch, params)
        return Update(
            to_numpy(params), to_numpy(state), values | {"SurrogateGain": losses[0] - loss}
        )


class PPO(VPG):
    """Takes several Adam steps on −mean(min(r·A, clip(r, 1 ± ε)·A)), where r = π/π_old."""

    settings: PPOSettings

    def __init__(self, policy: Policy, settings: PPOSettings | None = None) -> None:
        super().__init__(policy, settings or PPOSettings())
        self.epochs = self.settings.epochs

    def gains(self, ratios: Array, advantages: Array) -> Array:
        clipped = tf.clip_by_value(ratios, 1 - self.settings.clip, 1 + self.settings.clip)
        return tf.minimum(ratios * advantages, clipped * advantages)
