"""What samplers and the learner need of a dynamics model."""

from abc import ABC, abstractmethod

import numpy as np

from meta_mb.core import Params
from meta_mb.core.arrays import Array

Transitions = dict[str, Array]
"""`observations`, `actions` and `next_observations`, one transition to a row."""


class DynamicsModel(ABC):
    """An ensemble of models. It holds no weights: each call is given them.

    Every array of the ensemble's parameters has a leading member axis. The methods that run in
    compiled code take one member's slice; `step` also takes all members at once, with inputs
    of shape `[member, row, size]`.
    """

    members: int

    @abstractmethod
    def init(self, rng: np.random.Generator) -> Params:
        """New parameters for all members."""

    def trainable(self, params: Params) -> Params:
        """The parameters that gradients change."""
        return params

    def with_statistics(self, params: Params, data: Transitions) -> Params:
        """The parameters with normalisers that suit all the data. Called when data arrives."""
        return params

    @abstractmethod
    def loss(self, params: Params, data: Transitions) -> Array:
        """One member's training loss on a minibatch. Compiled."""

    @abstractmethod
    def validate(self, params: Params, data: Transitions, valid: Array) -> tuple[Array, Params]:
        """One member's error on held-out data, and its parameters calibrated on it. Compiled."""

    @abstractmethod
    def step(
        self, params: Params, obs: Array, action: Array, noise: Array
    ) -> tuple[Array, Array, Array]:
        """The next observation, the reward and whether the episode terminates. Compiled.

        `noise` is standard normal and shaped as `obs`.
        """
