"""Families in which a point moves in the plane. The action is its step."""

from typing import Any, ClassVar

import numpy as np

from meta_mb_envs.family import GoalFamily, balanced

_PIXELS = 400


class PointFamily(GoalFamily):
    horizon, dt = 100, 0.05
    observation_size = action_size = 2
    goal_shape = (2,)
    start_noise: ClassVar[float]
    view: ClassVar[float]

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.positions = np.zeros((size, 2))

    def reset(self, rng: np.random.Generator, rows: np.ndarray) -> None:
        self.positions[rows] = self.start_noise * rng.uniform(-1, 1, (len(rows), 2))

    def observe(self, rows: np.ndarray) -> np.ndarray:
        return self.positions[rows]

    def advance(self, actions: np.ndarray, rows: np.ndarray) -> None:
        self.positions[rows] += actions

    def render(self, mode: str) -> np.ndarray | None:
        """The goal in green and the point in blue."""
        line = np.linspace(-self.view, self.view, _PIXELS)
        x, y = line[None, :], -line[:, None]
        frame = np.full((_PIXELS, _PIXELS, 3), 255, np.uint8)
        frame[_PIXELS // 2] = frame[:, _PIXELS // 2] = 210
        discs = [(self.goals[0], 0.05, (60, 170, 90)), (self.positions[0], 0.03, (30, 80, 200))]
        for (across, up), radius, colour in discs:
            frame[np.hypot(x - across, y - up) < radius * self.view] = colour
        if mode != "human":
            return frame
        import pygame

        self._renderer = self._renderer or pygame.display.set_mode((_PIXELS, _PIXELS))
        pygame.surfarray.blit_array(self._renderer, frame.swapaxes(0, 1))
        pygame.event.pump()
        pygame.display.flip()
        return None

    def close(self) -> None:
        if self._renderer is not None:
            import pygame

            pygame.display.quit()
            self._renderer = None


class Point2D(PointFamily):
    """The navigation task of Finn et al. (2017): go from the origin to a hidden goal."""

    action_limit, start_noise, view = 0.1, 0.0, 1.0

    def sample_tasks(self, count: int, rng: np.random.Generator) -> list[Any]:
        return rng.uniform(-0.5, 0.5, (count, 2)).tolist()

    def outcome(
        self, obs: np.ndarray, actions: np.ndarray, next_obs: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        offset = next_obs - self.goals[rows]
        return -np.hypot(*offset.T), (np.abs(offset) < 0.01).all(axis=1)


class PointCorner(PointFamily):
    """Go to one of four corners. The sparse reward shows only in the goal's own quadrant."""

    action_limit, start_noise, view = 0.2, 0.2, 3.0
    _CORNERS = ((-2.0, -2.0), (-2.0, 2.0), (2.0, -2.0), (2.0, 2.0))
    _REWARD_TYPES = ("sparse", "dense", "dense_squared")

    def __init__(self, size: int, reward_type: str = "sparse") -> None:
        if reward_type not in self._REWARD_TYPES:
            raise ValueError(f"reward_type must be one of {', '.join(self._REWARD_TYPES)}")
        super().__init__(size)
        self.reward_type = reward_type

    def sample_tasks(self, count: int, rng: np.random.Generator) -> list[Any]:
        return balanced([list(corner) for corner in self._CORNERS], count, rng)

    def outcome(
        self, obs: np.ndarray, actions: np.ndarray, next_obs: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        goals, never = self.goals[rows], np.zeros(len(rows), bool)
        distance = np.hypot(*(next_obs - goals).T)
        if self.reward_type != "sparse":
            return -(distance ** (2 if self.reward_type == "dense_squared" else 1)), never
        shown = (np.abs(next_obs).sum(axis=1) >= 0.5) & (next_obs * goals >= 0).all(axis=1)
        return np.where(shown, np.hypot(*(obs - goals).T) - distance, 0.0), never
