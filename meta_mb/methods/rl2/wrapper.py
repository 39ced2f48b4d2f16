"""The wrapper in which a loaded RL² policy acts."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from meta_mb.environments.spaces import describe_env
from meta_mb.environments.trials import trial_input_size, trial_inputs


class RL2Inputs(gym.Wrapper[np.ndarray, Any, np.ndarray, Any]):
    """Adds to each observation what an `rl2` policy was trained with.

    The last action and reward carry over a reset. `set_task`, or `forget`, clears them.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self._sizes = describe_env(env, horizon=1)
        self.observation_space = gym.spaces.Box(
            -np.inf, np.inf, (trial_input_size(self._sizes),), np.float32
        )
        self._last: tuple[Any, Any] | None = None

    def forget(self) -> None:
        self._last = None

    def set_task(self, task: Any) -> None:
        self.env.get_wrapper_attr("set_task")(task)
        self.forget()

    def reset(self, **options: Any) -> tuple[np.ndarray, dict[str, Any]]:
        obs, info = self.env.reset(**options)
        return self._inputs(obs, begins=1), info

    def step(self, action: Any) -> tuple[np.ndarray, SupportsFloat, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        self._last = np.array(action).reshape(1, -1), reward
        return self._inputs(obs, begins=0), reward, terminated, truncated, info

    def _inputs(self, obs: Any, begins: int) -> np.ndarray:
        return trial_inputs(self._sizes, self._sizes.flatten(obs)[None], self._last, begins)[0]
