"""What components need to know of an environment."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from meta_mb.core.arrays import Array
from meta_mb.core.errors import UserError
from meta_mb.core.layout import Layout, flattened

TransitionFunction = Callable[[Array, Array, Array, Any], Array]
"""`f(obs, action, next_obs, xp)`, for any leading axes, written against the namespace `xp`."""


ActionKind = Literal["bounded", "unbounded", "discrete"]


def passed_rules(reward: Any, terminated: Any) -> dict[str, Any]:
    """Those of the two `TransitionFunction`s that the user passed, by name."""
    rules = {k: x for k, x in {"reward": reward, "terminated": terminated}.items() if x is not None}
    for name, rule in rules.items():
        if not callable(rule):
            raise UserError(
                f"{name} must be a function (obs, action, next_obs, xp), not {rule!r}; the setting "
                f"model.{name} takes text"
            )
    return rules


@dataclass(frozen=True, eq=False)
class EnvSpec:
    """An environment's sizes, bounds and time limit, and its rules if it states them.

    A `discrete` action is one whole number from `action_low` to `action_high`. Observations and
    actions are vectors here; `layout` and `action_shape` give their form in an environment whose
    own are not. Where wrappers may repeat or skip steps, the `horizon` is not exact, and real
    episodes may be truncated earlier or later. One that is not imposed is the environment's own.
    """

    observation_size: int
    action_low: np.ndarray
    action_high: np.ndarray
    horizon: int
    reward: TransitionFunction | None = None
    terminated: TransitionFunction | None = None
    discrete: bool = False
    layout: Layout | None = None
    action_shape: tuple[int, ...] | None = None
    has_exact_horizon: bool = True
    is_horizon_imposed: bool = True

    @property
    def action_size(self) -> int:
        return len(self.action_low)

    @property
    def action_width(self) -> int:
        """The size of an action as networks see it: a discrete one has a place for each choice."""
        return (
            int(self.action_high[0] - self.action_low[0]) + 1 if self.discrete else self.action_size
        )

    @property
    def action_kind(self) -> ActionKind:
        return "discrete" if self.discrete else "bounded" if self.bounded().all() else "unbounded"

    def flatten(self, obs: Any) -> np.ndarray:
        """The environment's own observation, or a batch of them, as new vectors."""
        return flattened(self.layout or {"box": [self.observation_size]}, obs)

    def encode(self, actions: np.ndarray) -> np.ndarray:
        """Actions as networks see them: one-hot, or with each bounded one spanning [−1, 1]."""
        if self.discrete:
            return np.arange(self.action_width) == actions - self.action_low
        center, radius = self.action_frame()
        return (actions - center) / np.where(radius > 0, radius, 1)

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        """The inverse of `encode`, within the bounds."""
        if self.discrete:
            return encoded.argmax(axis=-1, keepdims=True) + int(self.action_low[0])
        center, radius = self.action_frame()
        return np.clip(center + radius * encoded, self.action_low, self.action_high)

    def bounded(self) -> np.ndarray:
        """Which actions have both bounds. Some environments write float32's maximum for none."""
        return np.maximum(np.abs(self.action_low), np.abs(self.action_high)) < 1e30

    def action_frame(self) -> tuple[np.ndarray, np.ndarray]:
        """The centre and half-range of each action. Where a bound is missing, the latter is 1."""
        bounded = self.bounded()
        low, high = np.where(bounded, self.action_low, -1), np.where(bounded, self.action_high, 1)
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
        if self.layout != other.layout:
            raise UserError(
                f"the snapshot is for observations laid out as {self.layout or 'a vector'}, but "
                f"the environment's are {other.layout or 'a vector'}"
            )

    def to_json(self) -> dict[str, Any]:
        """All but the functions. Bounds are text, since JSON has no infinity."""
        return {
            "observation_size": self.observation_size,
            "action_low": [repr(float(x)) for x in self.action_low],
            "action_high": [repr(float(x)) for x in self.action_high],
            "horizon": self.horizon,
            "is_horizon_imposed": self.is_horizon_imposed,
            "discrete": self.discrete,
            "layout": self.layout,
            "action_shape": self.action_shape,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "EnvSpec":
        low, high = (np.array(data[key], np.float32) for key in ("action_low", "action_high"))
        shape = data["action_shape"]
        return cls(
            data["observation_size"],
            low,
            high,
            data["horizon"],
            discrete=data["discrete"],
            layout=data["layout"],
            action_shape=None if shape is None else tuple(shape),
            is_horizon_imposed=data.get("is_horizon_imposed", True),
        )
