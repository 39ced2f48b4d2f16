"""A small task that is seen only as pixels."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

_SIDE, _RADIUS, _SPEED = 64, 0.2, 0.2
_PLACES = np.linspace(-1 - _RADIUS, 1 + _RADIUS, _SIDE, dtype=np.float32)


class PixelPoint(gym.Env[np.ndarray, np.ndarray]):
    """Move a red disc onto a green one. Each episode places both anew, within ±1.

    An action moves the disc by up to 0.2 along each axis. The reward is 1 minus the distance.

    Args:
        blank: Show only black, as a baseline for what seeing is worth.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 10}  # type: ignore[misc]

    def __init__(self, blank: bool = False, render_mode: str | None = None) -> None:
        self.observation_space = gym.spaces.Box(0, 255, (_SIDE, _SIDE, 3), np.uint8)
        self.action_space = gym.spaces.Box(-1, 1, (2,), np.float32)
        self.blank, self.render_mode = blank, render_mode

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.position, self.goal = self.np_random.uniform(-1, 1, (2, 2))
        return self._observation(), {}

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.position = np.clip(self.position + _SPEED * np.clip(action, -1, 1), -1, 1)
        reward = 1 - float(np.linalg.norm(self.position - self.goal))
        return self._observation(), reward, False, False, {}

    def best_action(self) -> np.ndarray:
        return np.clip((self.goal - self.position) / _SPEED, -1, 1).astype(np.float32)

    def render(self) -> Any:
        image = np.zeros((_SIDE, _SIDE, 3), np.uint8)
        for channel, (x, y) in enumerate((self.position, self.goal)):
            inside = _RADIUS - np.hypot(_PLACES - x, _PLACES[:, None] - y)
            image[..., channel] = 255 * np.clip(0.5 + inside / (_PLACES[1] - _PLACES[0]), 0, 1)
        return image

    def _observation(self) -> np.ndarray:
        return self.render() * np.uint8(not self.blank)
