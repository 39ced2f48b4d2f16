"""What samplers, planners and the learner need of a dynamics model."""

from abc import ABC, abstractmethod

import numpy as np
import tensorflow as tf

from meta_mb.core import Params, Trajectories
from meta_mb.core.arrays import Array
from meta_mb.core.spec import TransitionFunction

Transitions = dict[str, Array]
"""What `transitions_of` gives, one transition to a row."""


def transitions_of(batch: Trajectories) -> Transitions:
    """A batch's valid steps in order. `begins` marks those that continue no earlier one."""
    more = {"rewards": batch.rewards, "terminated": batch.terminated, "begins": batch.begins()}
    more["truncated"] = batch.truncated
    return batch.transitions() | {name: x[batch.valid] for name, x in more.items()}


def is_sound(state: Array, reward: Array) -> Array:
    """Whether what `step` gave may be learned from. Compiled."""
    return tf.math.is_finite(reward + tf.reduce_sum(state, axis=-1))


class DynamicsModel(ABC):
    """An ensemble of models. It holds no weights: each call is given them.

    Every array of the ensemble's parameters has a leading member axis. The methods that run in
    compiled code take one member's slice; `step` also takes all members at once, with inputs
    of shape `[member, row, size]`.

    Attributes:
        memory_size: A *state* is the observation and then a hidden state of this size, which is 0
            when an episode begins.
        context_size: Or it is the observation and then a task's code of this size.
        window: If it is above 1, each row of data has a further axis: that many steps, ending
            with its own. `scored` then marks the steps that the member may learn from.
        plain_size: Of an observation without its history, as the `rules` take it.
    """

    members: int
    memory_size = context_size = 0
    window = 1
    plain_size: int | None = None

    @abstractmethod
    def init(self, rng: np.random.Generator) -> Params:
        """New parameters for all members."""

    def trainable(self, params: Params) -> Params:
        """The parameters that gradients change."""
        return params

    def with_statistics(self, params: Params, data: Transitions) -> Params:
        """The parameters with normalisers that suit all the data. Called when data arrives."""
        return params

    def is_fitted(self, params: Params) -> bool:
        """Whether the parameters have met any data."""
        return True

    def rules(self, params: Params) -> dict[str, TransitionFunction]:
        """The functions that it imagines with, `reward` or `terminated`, instead of learning."""
        return {}

    def without_rule(self, params: Params, name: str, rng: np.random.Generator) -> Params:
        """Parameters that learn one of those, and keep as much as they can of the rest."""
        raise NotImplementedError

    def elites(self, params: Params) -> Params:
        """The parameters of the members to imagine with."""
        return params

    @abstractmethod
    def loss(self, params: Params, data: Transitions) -> Array:
        """One member's training loss on a minibatch. Compiled."""

    @abstractmethod
    def validate(self, params: Params, data: Transitions, valid: Array) -> tuple[Array, Params]:
        """One member's error on held-out data, and its parameters calibrated on it. Compiled."""

    def logged(self, params: Params, data: Transitions, valid: Array) -> dict[str, Array]:
        """One member's further values for the log, on the same data. Compiled."""
        return {}

    @abstractmethod
    def step(
        self, params: Params, state: Array, action: Array, noise: Array
    ) -> tuple[Array, Array, Array]:
        """The next state, the reward and whether the episode terminates. Compiled.

        `noise` is standard normal, with an entry for each of the observation's. A state or reward
        that is not finite says that the model has diverged.
        """

    def step_error(self, params: Params) -> Array:
        """One member's root mean square error in each plain observation, one step ahead."""
        return tf.zeros([1])

    def soft_step(
        self, params: Params, state: Array, action: Array, noise: Array
    ) -> tuple[Array, Array, Array]:
        """As `step`, with the probability of termination. A learned one has a gradient."""
        next_state, reward, terminated = self.step(params, state, action, noise)
        return next_state, reward, tf.cast(terminated, next_state.dtype)
