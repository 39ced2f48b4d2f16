"""The policy that a stage is training."""

from typing import Any

import numpy as np

from meta_mb.algos import Algo
from meta_mb.core import Metrics, Trajectories, Tree
from meta_mb.networks.moments import Moments


class Trainee:
    """A policy's parameters, with its algorithm's state and the statistics of its observations.

    Args:
        scaling: The setting `policy.observation_scaling`.
        moments: Of the observations that have been seen already.
    """

    def __init__(
        self, algo: Algo, scaling: str, rng: np.random.Generator, moments: Moments | None = None
    ) -> None:
        self._algo, self._scaling = algo, scaling
        self.params = algo.first_params(rng)
        self.moments = moments or Moments.empty(algo.policy.spec.observation_size)
        if self.moments.rows:
            self._scale(keep_behaviour=False)
        self._algo_state, self.updates = algo.init(self.params), 0

    def observe(self, batch: Trajectories, is_first: bool) -> None:
        """Scale the policy's inputs by real observations. It acts as before, unless `is_first`."""
        if self._scaling == "running" or (self._scaling == "first" and is_first):
            self.moments = self.moments.including(batch.observations[batch.valid])
            self._scale(keep_behaviour=not is_first)

    def update(self, data: Any) -> Metrics:
        self.params, self._algo_state, metrics = self._algo.update(
            self.params, self._algo_state, data
        )
        self.updates += 1
        return metrics

    def state(self) -> Tree:
        return {
            "params": self.params,
            "algo": self._algo_state,
            "moments": self.moments._asdict(),
            "updates": self.updates,
        }

    def restore(self, state: Tree) -> None:
        self.params, self._algo_state = state["params"], state.get("algo", {})
        self.moments, self.updates = Moments(**state["moments"]), int(state["updates"])

    def _scale(self, keep_behaviour: bool) -> None:
        policy = self._algo.policy
        change = policy.rescaled if keep_behaviour else policy.with_scaling
        self.params = change(self.params, self.moments.mean, self.moments.scale())
