"""Adapting a policy to a task by the very updates that trained it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import tensorflow as tf

from meta_mb.algos.algo import Algo
from meta_mb.core import Params, Trajectories, Tree
from meta_mb.core.arrays import leading_size, take
from meta_mb.samplers.processor import SampleProcessor


@dataclass(frozen=True)
class FineTuning:
    """The optimiser begins anew for each task. The normalisers stay as they are."""

    algo: Algo
    processor: SampleProcessor

    def begin(
        self, params: Params
    ) -> Callable[[Params, Trajectories, np.random.Generator], Params]:
        """What makes one update after another, from parameters with a leading task axis."""
        states = [self.algo.init(take(params, task)) for task in range(leading_size(params))]
        return partial(self._step_each, states)

    def _step_each(
        self, states: list[Tree], params: Params, batch: Trajectories, rng: np.random.Generator
    ) -> Params:
        """One update for every task, on its own episodes. The `states` move on with it."""
        updates = []
        for task, state in enumerate(states):
            own = take(params, task)
            episodes = tf.nest.map_structure(lambda x, task=task: x[task : task + 1], batch)
            centered = episodes.rewards - own.get("reward_offset", 0) * episodes.valid
            data = self.processor.process(
                episodes._replace(rewards=centered), own, own.get("reward_scale", 1.0)
            )
            updates.append(self.algo.update(own, state, data, rng))
        states[:] = [x.state for x in updates]
        return {name: np.stack([x.params[name] for x in updates]) for name in params}
