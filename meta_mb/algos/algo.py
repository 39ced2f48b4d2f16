"""What a stage needs of an algorithm."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from meta_mb.algos.objectives import (
    action_distribution,
    advantages,
    log_ratios,
    mean_gradient,
    mean_kl,
    with_gradient,
)
from meta_mb.core import Metrics, Params, Tree
from meta_mb.core.arrays import Array
from meta_mb.ops import compile_each, masked_mean
from meta_mb.policies import Policy

Objective = tuple[Array, dict[str, Array]]
"""A loss, and further values for the log."""


class Update(NamedTuple):
    """The new policy parameters, the algorithm's new state, and values for the log."""

    params: Params
    state: Tree
    metrics: Metrics


class Algo(ABC):
    """A rule that improves a policy. It keeps no state and touches no environment or file."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy

    def first_params(self, rng: np.random.Generator) -> Params:
        """New parameters: the policy's, and any that the algorithm learns beside them."""
        return self.policy.init(rng)

    def trainable(self, params: Params) -> Params:
        """The parameters that an update changes."""
        return self.policy.trainable(params)

    def init(self, params: Params) -> Tree:
        """What the algorithm carries from one update to the next, such as an optimiser's state."""
        return {}

    @abstractmethod
    def update(self, params: Params, state: Tree, batch: Any) -> Update:
        """One update on processed `Trajectories`; a meta algorithm gets a list of them."""


class SurrogateAlgo(Algo):
    """An algorithm that lowers a loss which is a mean over tasks, and watches a KL divergence."""

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        self._objectives = compile_each(self.objective)
        self._gradients = compile_each(
            lambda batch, params: with_gradient(
                lambda: self.objective(batch, params), self.trainable(params)
            )
        )

    def objective(self, batch: Any, params: Params) -> Objective:
        """One task's loss, −mean(gain), and its `KL` from the policy that drew it. Compiled."""
        distribution = action_distribution(self.policy, params, batch)
        gains = self.gains(tf.exp(log_ratios(distribution, batch)), advantages(batch))
        return -masked_mean(gains, batch.valid), {"KL": mean_kl(distribution, batch)}

    def gains(self, ratios: Array, advantages: Array) -> Array:
        """What each step is worth, given its π/π_old."""
        return ratios * advantages

    def evaluate(self, batch: Any, params: Params) -> tuple[float, Metrics]:
        """The loss and the objective's other values, over all tasks."""
        losses, values = self._objectives(batch, params)
        return float(np.mean(losses)), {name: float(np.mean(x)) for name, x in values.items()}

    def gradient(self, batch: Any, params: Params) -> tuple[Params, float]:
        """The gradient of that loss, and the loss."""
        gradients, (losses, _) = self._gradients(batch, params)
        return mean_gradient(gradients), float(np.mean(losses))
