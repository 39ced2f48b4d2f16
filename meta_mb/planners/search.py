"""Ways to search for a good sequence of actions. All methods are compiled.

A plan is `[time, action]`, and candidates are `[time, candidate, action]`. Continuous actions
span [−1, 1], and a discrete one counts from 0.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from meta_mb.core import EnvSpec, UserError
from meta_mb.core.arrays import Array
from meta_mb.core.settings import PlannerSettings, RefiningSettings
from meta_mb.ops.random import normal_noise, uniform_integers, uniform_noise


class Belief(NamedTuple):
    """The best plan so far, and the standard deviation of candidates around it."""

    plan: Array
    std: Array


class Search(ABC):
    """Proposes candidates, and refines its belief by their returns, `rounds` times."""

    rounds = 1

    def __init__(self, spec: EnvSpec, settings: PlannerSettings) -> None:
        self._spec, self.settings = spec, settings
        self._shape = [settings.horizon, settings.samples, spec.action_size]

    def begin(self, plan: Array) -> Belief:
        """The first belief, warm-started from the rest of the last step's plan."""
        return Belief(plan, tf.ones_like(plan))

    @abstractmethod
    def propose(self, belief: Belief, key: Array) -> Array: ...

    @abstractmethod
    def refine(self, belief: Belief, candidates: Array, returns: Array) -> Belief: ...

    def around(self, best: Array, belief: Belief, candidates: Array) -> Array:
        """The candidates, of which a quarter become the `best` plan and ever larger changes to it.

        Wide noise alone cannot hold a set point, or come close to a limit without crossing it.
        """
        count = 1 if self._spec.discrete else max(1, candidates.shape[1] // 4)
        scales = np.array([0, *np.geomspace(0.01, 0.5, count - 1)], np.float32)[:, None]
        near = best[:, None] + scales * (candidates[:, :count] - belief.plan[:, None])
        near = near if self._spec.discrete else tf.clip_by_value(near, -1, 1)
        return tf.concat([near, candidates[:, count:]], axis=1)


class RandomShooting(Search):
    """Takes the best of uniformly random sequences."""

    def propose(self, belief: Belief, key: Array) -> Array:
        if self._spec.discrete:
            return tf.cast(uniform_integers(self._shape, self._spec.action_width, key), tf.float32)
        return uniform_noise(self._shape, key)

    def refine(self, belief: Belief, candidates: Array, returns: Array) -> Belief:
        return belief._replace(plan=tf.gather(candidates, tf.argmax(returns), axis=1))


class CEM(Search):
    """The cross-entropy method: fits a Gaussian to the best candidates, and draws again."""

    settings: RefiningSettings

    def __init__(self, spec: EnvSpec, settings: RefiningSettings) -> None:
        if spec.discrete:
            raise UserError("CEM and MPPI need continuous actions")
        super().__init__(spec, settings)
        self.rounds, times = settings.rounds, np.arange(settings.horizon)
        correlations = settings.smoothness ** np.abs(times - times[:, None])
        self._mixing = np.linalg.cholesky(correlations).astype(np.float32)

    def begin(self, plan: Array) -> Belief:
        return Belief(plan, self.settings.spread * tf.ones_like(plan))

    def propose(self, belief: Belief, key: Array) -> Array:
        noise = tf.tensordot(self._mixing, normal_noise(self._shape, key), 1)
        return tf.clip_by_value(belief.plan[:, None] + belief.std[:, None] * noise, -1, 1)

    def refine(self, belief: Belief, candidates: Array, returns: Array) -> Belief:
        weights, momentum = self.weights(returns)[:, None], self.settings.momentum
        mean = tf.reduce_sum(weights * candidates, axis=1)
        variance = tf.reduce_sum(weights * tf.square(candidates - mean[:, None]), axis=1)
        variance = momentum * tf.square(belief.std) + (1 - momentum) * variance
        return Belief(momentum * belief.plan + (1 - momentum) * mean, tf.sqrt(variance))

    def weights(self, returns: Array) -> Array:
        """Each candidate's weight in the next belief: equal among the elites."""
        count = max(1, round(self.settings.elite_share * self.settings.samples))
        elites = tf.math.top_k(returns, count).indices
        return tf.reduce_sum(tf.one_hot(elites, self.settings.samples), axis=0) / count


class MPPI(CEM):
    """Model-predictive path integral: weights are exp(return / temperature), and the std stays."""

    def refine(self, belief: Belief, candidates: Array, returns: Array) -> Belief:
        return belief._replace(plan=super().refine(belief, candidates, returns).plan)

    def weights(self, returns: Array) -> Array:
        # In units of the gap from the best to the median, so that one temperature suits all tasks.
        ordered = tf.math.top_k(returns, self.settings.samples // 2 + 1).values
        unit = self.settings.temperature * (ordered[0] - ordered[-1])
        return tf.nn.softmax((returns - ordered[0]) / tf.maximum(unit, 1e-30))


def build_search(spec: EnvSpec, settings: PlannerSettings) -> Search:
    if isinstance(settings, RefiningSettings):
        return (CEM if settings.search == "cem" else MPPI)(spec, settings)
    return RandomShooting(spec, settings)
