"""Tasks that are seen through a camera, for the benchmarks of learning from images."""

import os
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from meta_mb.environments import control_suite

Step = tuple[np.ndarray, float, bool, bool, dict[str, Any]]


class Stripe(gym.Env[np.ndarray, np.ndarray]):
    """Centre a white stripe, which moves along the second axis of an image of any `shape`.

    Standing still scores about −15, and the best policy about −1.
    """

    def __init__(self, shape: Sequence[int] = (4, 84, 84)) -> None:
        self.observation_space = gym.spaces.Box(0, 255, tuple(shape), np.uint8)
        self.action_space = gym.spaces.Box(-1, 1, (1,), np.float32)
        self._shape, self._position = tuple(shape), 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._position = self.np_random.choice([-1, 1]) * self.np_random.uniform(0.5, 1)
        return self._image(), {}

    def step(self, action: np.ndarray) -> Step:
        self._position = float(np.clip(self._position + action[0] / 4, -5, 5))
        return self._image(), -abs(self._position), False, False, {}

    def _image(self) -> np.ndarray:
        image = np.zeros(self._shape, np.uint8)
        centre = int(np.interp(self._position, [-1.5, 1.5], [1 / 8, 7 / 8]) * self._shape[1])
        image[:, centre - 3 : centre + 3] = 255
        return image


class _Filmed(gym.Wrapper[np.ndarray, np.ndarray, Any, np.ndarray]):
    """Holds an action for `repeat` steps, and then takes a grey picture."""

    def __init__(self, env: gym.Env[Any, np.ndarray], repeat: int, side: int) -> None:
        super().__init__(env)
        self.observation_space = gym.spaces.Box(0, 255, (side, side), np.uint8)
        self._repeat, self._side = repeat, side

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        self.env.reset(seed=seed, options=options)
        return self._picture(), {}

    def step(self, action: np.ndarray) -> Step:
        steps = [self.env.step(action) for _ in range(self._repeat)]
        return self._picture(), sum(float(x[1]) for x in steps), *steps[-1][2:4], {}

    def close(self) -> None:
        control_suite.inner_env(self.env).physics.free()  # at exit, its thread is gone already
        super().close()

    def _picture(self) -> np.ndarray:
        physics = control_suite.inner_env(self.env).physics
        plain = {"shadow": False, "reflection": False}  # without a GPU, they take most of the time
        colours = physics.render(self._side, self._side, 0, render_flag_overrides=plain)
        return colours.mean(-1).astype(np.uint8)


def swingup() -> gym.Env[np.ndarray, np.ndarray]:
    """DeepMind Control's cartpole-swingup as three frames of 64 × 64. A step is four of its own."""
    os.environ.setdefault("MUJOCO_GL", "osmesa")
    control_suite.register()
    filmed = _Filmed(gym.make("dm_control/cartpole-swingup-v0"), repeat=4, side=64)
    return gym.wrappers.FrameStackObservation(filmed, 3)


gym.register("Stripe-v0", f"{__name__}:Stripe", max_episode_steps=20)
gym.register("PixelSwingup-v0", f"{__name__}:swingup", max_episode_steps=250)
