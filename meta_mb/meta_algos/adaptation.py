"""MAML's inner loop (Finn et al. 2017). Training and meta-testing both go through it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from meta_mb.algos.objectives import action_distribution
from meta_mb.core import Params, Trajectories
from meta_mb.core.arrays import Array, repeat, to_numpy
from meta_mb.core.settings import AdaptationSettings
from meta_mb.meta_algos.estimators import ESTIMATORS
from meta_mb.ops import compile_each, masked_mean
from meta_mb.ops.distributions import Distribution
from meta_mb.ops.gradients import with_gradient
from meta_mb.policies import Policy


class Rounds(NamedTuple):
    """The batch that was sampled after 0, 1, ... inner steps, and the adapted policies."""

    batches: list[Trajectories]
    adapted: Params


class Adaptation:
    """Policy-gradient steps on one task's episodes: θ′ = θ + α·∇ mean(log π · A).

    Learned step sizes (Meta-SGD) are parameters beside the policy's: `w0_step` for `w0`, and so on.
    """

    def __init__(self, policy: Policy, settings: AdaptationSettings | None = None) -> None:
        self.policy = policy
        self.settings = settings or AdaptationSettings()
        self._step_each = compile_each(lambda item: self.step(*item)[0])

    def step_sizes(self, params: Params) -> Params:
        """The learned step sizes among the parameters."""
        return {name: params[name] for name in self.first_step_sizes(params)}

    def first_step_sizes(self, params: Params) -> Params:
        weights = self.policy.trainable(params) if self.settings.learn_step_sizes else {}
        first = self.settings.step_size
        return {f"{name}_step": np.full(x.shape, first, np.float32) for name, x in weights.items()}

    def step(self, params: Params, batch: Trajectories) -> tuple[Params, Distribution]:
        """One task's parameters after a step, and its distribution on the batch before it."""

        def objective() -> tuple[Array, Distribution]:
            distribution = action_distribution(self.policy, params, batch)
            gains = ESTIMATORS[self.settings.estimator](distribution, batch)
            return masked_mean(gains, batch.valid), distribution

        gradient, (_, distribution) = with_gradient(objective, self.policy.trainable(params))
        if self.settings.first_order:
            gradient = {name: tf.stop_gradient(x) for name, x in gradient.items()}
        is_learned, size = self.settings.learn_step_sizes, self.settings.step_size
        moved = {
            name: params[name] + (params[f"{name}_step"] if is_learned else size) * grad
            for name, grad in gradient.items()
        }
        return {**params, **moved}, distribution

    def adapt(
        self, params: Params, batches: Sequence[Trajectories]
    ) -> tuple[Params, list[Distribution]]:
        """As `step`, on each batch in turn. Differentiable to any order."""
        distributions = []
        for batch in batches:
            params, distribution = self.step(params, batch)
            distributions.append(distribution)
        return params, distributions

    def step_each(self, params: Params, batch: Trajectories) -> Params:
        """A step for every task, from parameters with a leading task axis."""
        return to_numpy(self._step_each((params, batch)))

    def run(
        self, params: Params, tasks: int, sample: Callable[[Params, int], Trajectories]
    ) -> Rounds:
        """Sample and adapt in turn, for all tasks at once.

        `sample(params, steps_taken)` gives a processed batch from per-task parameters.
        """
        adapted = repeat(params, tasks)
        batches = [sample(adapted, 0)]
        for step in range(self.settings.steps):
            adapted = self.step_each(adapted, batches[-1])
            batches.append(sample(adapted, step + 1))
        return Rounds(batches, adapted)

    def rollouts(self, steps_taken: int, outer: int) -> int:
        """How many episodes of a task to sample, given the number for the outer step."""
        inner = steps_taken < self.settings.steps
        return (inner and self.settings.rollouts) or outer
