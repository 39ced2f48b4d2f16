"""What a stage needs of an algorithm."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from meta_mb.algos.objectives import mean_gradient, with_gradient
from meta_mb.core import Metrics, Params, Tree
from meta_mb.core.arrays import Array
from meta_mb.ops import compile_each
from meta_mb.policies import Policy


class Update(NamedTuple):
    """The new policy parameters, the algorithm's new state, and values for the log."""

    params: Params
    state: Tree
    metrics: Metrics


class Algo(ABC):
    """A rule that improves a policy. It keeps no state and touches no environment or file."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy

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
            lambda batch, params: with_gradient(lambda p: self.objective(batch, p), policy, params)
        )

    @abstractmethod
    def objective(self, batch: Any, params: Params) -> tuple[Array, Array]:
        """One task's loss, and its KL divergence from the policy that drew the batch. Compiled."""

    def evaluate(self, batch: Any, params: Params) -> tuple[float, float]:
        """The loss and the KL divergence over all tasks."""
        losses, kls = self._objectives(batch, params)
        return float(np.mean(losses)), float(np.mean(kls))

    def gradient(self, batch: Any, params: Params) -> tuple[Params, float]:
        """The gradient of that loss, and the loss."""
        gradients, (losses, _) = self._gradients(batch, params)
        return mean_gradient(gradients), float(np.mean(losses))
