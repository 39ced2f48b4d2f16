"""E-MAML, which also credits the exploration before adapting."""

import numpy as np
import tensorflow as tf

from meta_mb.algos import Update
from meta_mb.algos.objectives import log_ratios
from meta_mb.core import Params, Trajectories, Tree
from meta_mb.meta_algos.meta_algo import Explored
from meta_mb.meta_algos.trpo_maml import TRPOMAML
from meta_mb.ops import masked_mean
from meta_mb.ops.gradients import Objective


class EMAML(TRPOMAML):
    """E-MAML (Stadie et al. 2018): the episodes before adapting get credit for what followed.

    As in ProMP's code, the credit is the task's mean reward after adapting, standardised by the
    mean and standard deviation of all tasks' single rewards.
    """

    def update(
        self, params: Params, state: Tree, batch: list[Trajectories], rng: np.random.Generator
    ) -> Update:
        return super().update(params, state, self.credited(batch), rng)

    @staticmethod
    def credited(batch: list[Trajectories]) -> list[Trajectories]:
        """The batches, with each task's `credit` among the extras of the inner ones."""
        *inner, outer = batch
        rewards = outer.episode_returns().sum(axis=1) / np.sum(outer.valid, axis=(1, 2))
        every = np.asarray(outer.rewards)[np.asarray(outer.valid)]
        credit = {"credit": (rewards - every.mean()) / (every.std() or 1)}
        return [*(each._replace(extras=each.extras | credit) for each in inner), outer]

    def inner_objective(self, explored: Explored, params: Params) -> Objective:
        loss = 0.0
        for distribution, batch in explored:
            likelihood = masked_mean(log_ratios(distribution, batch), batch.valid)
            loss -= tf.cast(batch.extras["credit"], likelihood.dtype) * likelihood
        return loss, {}
