"""The policy that a stage is training."""

from typing import Any

import numpy as np

from meta_mb.algos import Algo, Update
from meta_mb.core import Trajectories, Tree
from meta_mb.core.arrays import inherited
from meta_mb.networks.moments import Moments
from meta_mb.stages.reward_scale import RewardScale


class Trainee:
    """A policy's parameters, with its algorithm's state and its running normalisers.

    Args:
        scaling: The setting `policy.observation_scaling`.
        moments: Of the observations that have been seen already.
        rewards: If given, it keeps the parameter `reward_scale` up to date.
    """

    def __init__(
        self,
        algo: Algo,
        scaling: str,
        rng: np.random.Generator,
        moments: Moments | None = None,
        rewards: RewardScale | None = None,
    ) -> None:
        self._algo, self._scaling, self._rewards = algo, scaling, rewards
        self.params = algo.first_params(rng)
        if rewards:
            self.params["reward_scale"] = np.ones(1, np.float32)
        self.moments = moments or Moments.empty(algo.policy.spec.observation_size)
        if self.moments.rows:
            self._scale(keep_behaviour=False)
        self._algo_state, self._is_heir = algo.init(self.params), False

    def inherit(self, legacy: Tree) -> None:
        """Take another run's policy, and whatever else that run learned which fits."""
        if "policy" not in legacy:
            return
        needed = self._algo.policy.trainable(self.params)
        self.params = inherited(self.params, legacy["policy"], needed, "policy")
        self.moments = Moments(**legacy["moments"]) if "moments" in legacy else self.moments
        self._algo_state, self._is_heir = self._algo.init(self.params), True

    def observe(self, batch: Trajectories, is_first: bool) -> None:
        """Scale the policy's inputs by real observations. `is_first` data may change its acts."""
        is_first = is_first and not self._is_heir
        if batch.valid.any() and self._scaling != "none" and (self._scaling != "first" or is_first):
            self.moments = self.moments.including(batch.observations[batch.valid])
            self._scale(keep_behaviour=self._scaling == "compensated" and not is_first)

    def observe_rewards(self, batch: Trajectories) -> None:
        if self._rewards:
            self.params = self.params | {"reward_scale": self._rewards.including(batch)}

    def update(self, data: Any, rng: np.random.Generator) -> Update:
        update = self._algo.update(self.params, self._algo_state, data, rng)
        self.params, self._algo_state = update.params, update.state
        return update

    def state(self) -> Tree:
        return {
            "params": self.params,
            "algo": self._algo_state,
            "moments": self.moments._asdict(),
            "is_heir": self._is_heir,
            "rewards": self._rewards.state() if self._rewards else {},
        }

    def restore(self, state: Tree) -> None:
        self.params, self._algo_state = state["params"], state.get("algo", {})
        self.moments, self._is_heir = Moments(**state["moments"]), bool(state["is_heir"])
        if self._rewards:
            self._rewards.restore(state["rewards"])

    def _scale(self, keep_behaviour: bool) -> None:
        policy = self._algo.policy
        change = policy.rescaled if keep_behaviour else policy.with_scaling
        self.params = change(self.params, self.moments.mean, self.moments.scale())
