"""The running normaliser of rewards."""

import numpy as np

from meta_mb.core import Trajectories, Tree
from meta_mb.networks.running_mean_std import RunningMeanStd


class RewardNormalizer:
    """The running standard deviation of Gₜ = γ·Gₜ₋₁ + rₜ, which restarts with each episode."""

    def __init__(self, discount: float) -> None:
        self._discount, self._moments = discount, RunningMeanStd.empty(1)
        self._sums = np.zeros(())  # by row, of the episodes that are under way

    def including(self, batch: Trajectories) -> np.ndarray:
        """The scale, after one more batch."""
        sums = np.zeros(batch.valid.shape)
        carry = ~(batch.terminated | batch.truncated) & batch.valid
        if self._sums.shape != sums.shape[:-1]:  # given data, or another batch size
            self._sums = np.zeros(sums.shape[:-1])
        for time in range(sums.shape[-1]):
            sums[..., time] = self._discount * self._sums + batch.rewards[..., time]
            self._sums = sums[..., time] * carry[..., time]
        self._moments = self._moments.including(sums[batch.valid][:, None])
        return self._moments.scale().astype(np.float32)

    def state(self) -> Tree:
        return {"moments": self._moments.state(), "sums": self._sums}

    def restore(self, state: Tree) -> None:
        self._moments, self._sums = RunningMeanStd.restored(state["moments"]), state["sums"]
