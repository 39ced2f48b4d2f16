"""What a stage needs of an algorithm."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from meta_mb.core import Metrics, Params, Tree
from meta_mb.policies import Policy


class Update(NamedTuple):
    """The new parameters, the algorithm's new state, and values for the log.

    An algorithm that learns from replay also gives each transition's absolute TD error, and
    may give new `notes` for the replay entries that it drew.
    """

    params: Params
    state: Tree
    metrics: Metrics
    errors: np.ndarray | None = None
    notes: Tree | None = None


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
    def update(self, params: Params, state: Tree, batch: Any, rng: np.random.Generator) -> Update:
        """One update on processed `Trajectories`, unless the subclass names another batch."""
