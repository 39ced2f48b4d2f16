"""Updates by Adam: the vanilla policy gradient (VPG), and PPO (Schulman et al. 2017)."""

from typing import Any

import numpy as np
import tensorflow as tf

from meta_mb.algos.algo import Update
from meta_mb.algos.surrogate import SurrogateAlgo
from meta_mb.baselines.neural import NeuralBaseline
from meta_mb.core import Params, Trajectories, Tree
from meta_mb.core.arrays import Array
from meta_mb.core.settings import ClipSettings, PPOSettings, VPGSettings
from meta_mb.ops.gradients import Objective
from meta_mb.optimizers.minibatch import MinibatchOptimizer
from meta_mb.policies import Policy


class VPG(SurrogateAlgo):
    """Takes one Adam step on −mean(π/π_old · A), whose gradient is the policy gradient.

    Args:
        head: A value head. Its error joins the loss, and so shapes the policy's hidden layers.
    """

    settings: VPGSettings = VPGSettings()

    def __init__(
        self,
        policy: Policy,
        settings: VPGSettings | None = None,
        head: NeuralBaseline | None = None,
    ) -> None:
        super().__init__(policy, settings)
        self.head = head
        self._optimizer = MinibatchOptimizer(
            self.total_objective, self.trainable, self.settings, *self.passes(), policy.recurrent
        )

    def passes(self) -> tuple[int, int | None]:
        """The number of epochs, and the minibatch size if there is one."""
        return 1, None

    def first_params(self, rng: np.random.Generator) -> Params:
        return super().first_params(rng) | (self.head.init(rng) if self.head else {})

    def trainable(self, params: Params) -> Params:
        return super().trainable(params) | (self.head.trainable(params) if self.head else {})

    def init(self, params: Params) -> Tree:
        return self._optimizer.init(params)

    def update(self, params: Params, state: Tree, batch: Any, rng: np.random.Generator) -> Update:
        rounds = self.rounds(batch)
        steps = sum(int(np.sum(each.valid)) for each in rounds)
        return Update(*self._optimizer.run(params, state, batch, steps, rounds[-1].valid, rng))

    def further_loss(self, features: Array, batch: Trajectories, params: Params) -> Objective:
        if self.head is None:
            return 0.0, {}
        inputs = self.head.inputs(params, batch.observations, features)
        error = self.head.error(params, inputs, batch.extras["targets"], batch.valid)
        return self.head.settings.head_weight * error, {"ValueLoss": error}


class PPO(VPG):
    """Adam on the clipped surrogate, −mean(min(r·A, clip(r, 1 ± ε)·A)), where r = π/π_old."""

    settings: ClipSettings = PPOSettings()

    def passes(self) -> tuple[int, int | None]:
        size = self.settings.minibatch_size if isinstance(self.settings, PPOSettings) else None
        return self.settings.epochs, size

    def gains(self, ratios: Array, advantages: Array) -> Array:
        clipped = tf.clip_by_value(ratios, 1 - self.settings.clip, 1 + self.settings.clip)
        return tf.minimum(ratios * advantages, clipped * advantages)
