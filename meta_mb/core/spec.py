"""What components need to know of an environment."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from meta_mb.core.arrays import Array
from meta_mb.core.errors import UserError

TransitionFunction = Callable[[Array, Array, Array, Any], Array]
"""`f(obs, action, next_obs, xp)`, for any leading axes, written against the namespace `xp`."""


@dataclass(frozen=True, eq=False)
class EnvSpec:
    """An environment's sizes, bounds and time limit, and its rules if it states them.

    A `discrete` action is one whole number from `action_low` to `action_high`.
    """

    observation_size: int
    action_low: np.ndarray
    action_high: np.ndarray
    horizon: int
    reward: TransitionFunction | None = None
    terminated: TransitionFunction | None = None
    discrete: bool = False

    @property
    def action_size(self) -> int:
        return len(self.action_low)

    @property
    def action_width(self) -> int:
        """The size of an action as networks see it: a discrete one has a place for each choice."""
        return (
            int(self.action_high[0] - self.action_low[0]) + 1 if self.discrete else self.action_size
        )

    def encode(self, actions: np.ndarray) -> np.ndarray:
        """Actions as networks see them: one-hot, or with each bounded one spanning [−1, 1]."""
        if self.discrete:
            return np.arange(self.action_width) == actions - self.action_low
        center, radius = self.action_frame()
        return (actions - center) / np.where(radius > 0, radius, 1)

    def action_frame(self) -> tuple[np.ndarray, np.ndarray]:
        """The centre and half-range of each action. Where a bound is missing, the latter is 1."""
        low, high = self.action_low, self.action_high
        bounded = np.maximum(np.abs(low), np.abs(high)) < 1e30  # some write float32's maximum
        low, high = np.where(bounded, low, -1), np.where(bounded, high, 1)
        center = np.clip((low + high) / 2, self.action_low, self.action_high)
        return center, (high - low) / 2

    def check_matches(self, other: "EnvSpec") -> None:
        """Refuse an environment that what was learned on this one cannot run in."""
        ours, theirs = (
            f"{spec.observation_size} observations and {spec.action_width} "
            + ("discrete actions" if spec.discrete else "actions")
            for spec in (self, other)
        )
        if ours != theirs:
            raise UserError(f"the snapshot is for {ours}, but the environment has {theirs}")

    def to_json(self) -> dict[str, Any]:
        """All but the functions. Bounds are text, since JSON has no infinity."""
        return {
            "observation_size": self.observation_size,
            "action_low": [repr(float(x)) for x in self.action_low],
            "action_high": [repr(float(x)) for x in self.action_high],
            "horizon": self.horizon,
            "discrete": self.discrete,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "EnvSpec":
        low, high = (np.array(data[key], np.float32) for key in ("action_low", "action_high"))
        return cls(data["observation_size"], low, high, data["horizon"], discrete=data["discrete"])
