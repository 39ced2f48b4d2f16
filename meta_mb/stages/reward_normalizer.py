"""The running normaliser of rewards."""

import numpy as np

from meta_mb.core import Trajectories, Tree
from meta_mb.core.trajectories import LARGE_OFFSET
from meta_mb.networks.running_mean_std import RunningMeanStd


def reward_offset(offset: np.ndarray, batch: Trajectories, is_first: bool) -> np.ndarray:
    """What to take off each reward, after one more batch (reward centring).

    It is the first batch's mean, if that dwarfs the differences between its rewards. A constant
    changes no policy's rank until an episode terminates, so from then on it is 0.
    """
    if batch.terminated[batch.valid].any():
        return np.zeros_like(offset)
    if not is_first or not batch.valid.any():
        return offset
    moments = RunningMeanStd.of(batch.rewards[batch.valid][:, None])
    is_large = LARGE_OFFSET * moments.scale(constant=np.inf) < np.abs(moments.mean)
    return np.where(is_large, moments.mean, 0).astype(offset.dtype)


class RewardNormalizer:
    """The running standard deviation of Gₜ = γ·Gₜ₋₁ + rₜ, which restarts with each episode.

    Without a discount, it is the root mean square of the rewards themselves.
    """

    def __init__(self, discount: float | None) -> None:
        self._discount = discount
        self.clear()

    @property
    def is_empty(self) -> bool:
        return not self._moments.rows

    def clear(self) -> None:
        self._moments = RunningMeanStd.empty(1)
        self._sums = np.zeros(())  # by row, of the episodes that are under way

    def including(self, batch: Trajectories) -> np.ndarray:
        """The scale, after one more batch."""
        if self._discount is None:
            self._moments = self._moments.including(batch.rewards[batch.valid][:, None])
            size = np.hypot(self._moments.mean, np.sqrt(self._moments.variance))
            return np.where(size > 0, size, 1).astype(np.float32)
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
