"""The base of every task: many copies, stepped together."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium.spaces import Box

Array = Any
"""A NumPy array beside the simulator, a tensor inside a learned model."""


class Step(NamedTuple):
    """What one step gave, with one row for each copy that was stepped."""

    observations: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    info: dict[str, np.ndarray]


class Task(ABC):
    """`size` independent copies of one task.

    Methods take `rows`, the indices of the copies to act on. A task keeps no clock and never
    resets by itself: time limits are the caller's business.
    """

    horizon: ClassVar[int]
    dt: ClassVar[float]
    observation_size: ClassVar[int]
    action_size: ClassVar[int]
    action_limit: ClassVar[float] = 1.0

    def __init__(self, size: int) -> None:
        self.size = size
        self.observation_space = Box(-np.inf, np.inf, (self.observation_size,), np.float64)
        limit = self.action_limit
        self.action_space = Box(-limit, limit, (self.action_size,), np.float32)
        self._renderer: Any = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle goes on from the same state, and opens its own window."""
        return vars(self) | {"_renderer": None}

    @classmethod
    @abstractmethod
    def reward(cls, obs: Array, action: Array, next_obs: Array, xp: Any = np) -> Array:
        """The reward of transitions with any leading axes, in the array namespace `xp`."""

    @classmethod
    def terminated(cls, obs: Array, action: Array, next_obs: Array, xp: Any = np) -> Array:
        """Whether each transition ends its episode. By default none does."""
        return xp.zeros_like(obs[..., 0], dtype=xp.bool)

    @classmethod
    def effort(cls, action: Array, xp: Any) -> Array:
        """The control cost: the squared norm of the action that the motors really apply."""
        return xp.sum(xp.square(xp.clip(action, -cls.action_limit, cls.action_limit)), axis=-1)

    @abstractmethod
    def reset(self, rng: np.random.Generator, rows: np.ndarray) -> None:
        """Start new episodes."""

    @abstractmethod
    def observe(self, rows: np.ndarray) -> np.ndarray:
        """The current observations, in a new array."""

    @abstractmethod
    def advance(self, actions: np.ndarray, rows: np.ndarray) -> None:
        """Move the physics on by one control step. The actions are within bounds."""

    @abstractmethod
    def render(self, mode: str) -> np.ndarray | None:
        """Draw the first copy in one of Gymnasium's render modes."""

    @abstractmethod
    def close(self) -> None:
        """Release the window or graphics context, if one was opened."""

    def outcome(
        self, obs: np.ndarray, actions: np.ndarray, next_obs: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rewards of the step just taken, and which episodes it ends."""
        return self.reward(obs, actions, next_obs), self.terminated(obs, actions, next_obs)

    def info(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Diagnostics of the current state."""
        return {}

    def step(self, actions: np.ndarray, rows: np.ndarray) -> Step:
        """Apply one action to each of `rows`. Actions out of bounds are clipped."""
        actions = np.asarray(actions, np.float64)
        if actions.shape != (len(rows), self.action_size):
            raise ValueError(
                f"expected {len(rows)} action(s) of shape ({self.action_size},), "
                f"got an array of shape {actions.shape}"
            )
        if np.isnan(actions).any():
            raise ValueError("the action holds NaN")
        actions = np.clip(actions, -self.action_limit, self.action_limit)
        obs = self.observe(rows)
        self.advance(actions, rows)
        next_obs = self.observe(rows)
        return Step(next_obs, *self.outcome(obs, actions, next_obs, rows), self.info(rows))
