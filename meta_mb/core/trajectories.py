"""The containers of experience, real or imagined."""

from typing import NamedTuple

import numpy as np

from meta_mb.core.arrays import Array, Tree

LARGE_OFFSET = 10
"""Rewards are centred if their mean lies more than so many standard deviations from 0."""

STEP_COLUMNS = (
    "observations",
    "actions",
    "rewards",
    "next_observations",
    "terminated",
    "truncated",
)

EPISODE_SUCCESS = "episode_success"
"""In the `info` of an episode's last step: whether any of its steps reported success."""

EPISODE_LAST, EPISODE_SUM = "episode_last.", "episode_sum."
"""There too, before the name of each number in `info`: its last value, and its sum."""

EARLIER_RETURN, EARLIER_STEPS = "earlier_return", "earlier_steps"
"""Extras without a time axis: what a row's episode had before the row began."""

Steps = dict[str, np.ndarray]
"""The `STEP_COLUMNS`, with one row for each step. An episode's steps follow each other."""


class RecordedSteps(NamedTuple):
    """Real steps on their way to disk: a whole chunk, or one more step of that `ticket`'s."""

    ticket: str
    steps: Steps
    is_whole: bool


class BatchStep(NamedTuple):
    """One row for each copy that was stepped. `info` is NaN where a copy gave no value.

    A copy that `failed` took no step, and counts as `truncated`. None means that none did.
    """

    observations: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    info: dict[str, np.ndarray]
    failed: np.ndarray | None = None

    def cut(self) -> "BatchStep":
        """As the last step of each row."""
        return self._replace(truncated=self.truncated | ~self.terminated)


class Trajectories(NamedTuple):
    """Episodes as `[task, row, time, ...]` arrays. Per-task code sees `[row, time, ...]`.

    A row is one episode with padding, or a segment, in which one episode follows another.

    Attributes:
        actions: What the environment received: in its own units and within its bounds.
        next_observations: What really followed each action, never the start of a new episode.
        terminated: The episode ended here by the task's own rule, so nothing follows.
        truncated: The episode was cut off here, so its future still has a value.
        valid: False on the padding after an episode's end, whose other entries mean nothing.
        extras: `sample`, the policy's draw before clipping and scaling; the parameters of the
            distribution that it came from; the options that an action mask had `forbidden`;
            `info.<name>`; and what `SampleProcessor` adds.
            A recurrent policy's segments have their `first_state`, which has no time axis.
            Nor has `cut`, which marks rows that stop before their episode's end, as at a fault.
    """

    observations: Array
    actions: Array
    rewards: Array
    next_observations: Array
    terminated: Array
    truncated: Array
    valid: Array
    extras: dict[str, Array]

    def episode_returns(self) -> np.ndarray:
        """The undiscounted return of each row's episode so far."""
        returns = np.where(self.valid, self.rewards, 0).sum(axis=-1, dtype=np.float64)
        return returns + self.extras.get(EARLIER_RETURN, 0)

    def complete(self) -> np.ndarray:
        """Which rows reach their episode's end. Only their returns say how good a policy is."""
        return ~self.extras.get("cut", np.zeros(self.valid.shape[:-1], bool))

    def episode_count(self) -> int:
        """How many episodes end in the batch."""
        return int(np.sum((self.terminated | self.truncated) & self.valid))

    def begins(self) -> np.ndarray:
        """Which steps are the first of a row, or follow the end of an episode."""
        begins = np.roll(self.terminated | self.truncated, 1, axis=-1)
        begins[..., 0] = True
        return begins

    def transitions(self) -> dict[str, np.ndarray]:
        """The valid steps, one to a row, as a reward function takes them."""
        valid = np.asarray(self.valid)
        names = ("observations", "actions", "next_observations")
        return {name: np.asarray(getattr(self, name))[valid] for name in names}

    def to_tree(self) -> Tree:
        return {name: getattr(self, name) for name in (*STEP_COLUMNS, "valid", "extras")}

    @classmethod
    def from_tree(cls, tree: Tree) -> "Trajectories":
        return cls(**{"extras": {}, **tree})
