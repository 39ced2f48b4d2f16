"""A `Task` behind Gymnasium's two interfaces: one environment, or a vector of them."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import load_env_creator
from gymnasium.vector.utils import batch_space

from meta_mb_envs.family import Family
from meta_mb_envs.task import Task

_FIRST = np.array([0])


def _build(task: str, size: int, options: dict[str, Any]) -> Task:
    task_class: Any = load_env_creator(task)
    if not (isinstance(task_class, type) and issubclass(task_class, Task)):
        raise TypeError(f"{task} is not a subclass of meta_mb_envs.Task")
    built = task_class(size, **options)
    if isinstance(built, Family):  # until it is given a task, it is always on the same one
        built.set_task(built.sample_tasks(1, np.random.default_rng(0))[0], np.arange(size))
    return built


class TaskEnv(gym.Env[np.ndarray, np.ndarray]):
    """One copy of the task named `module:Class`. `gymnasium.make` adds the time limit."""

    metadata = {"render_modes": ["human", "rgb_array"]}  # noqa: RUF012

    def __init__(self, task: str, render_mode: str | None = None, **options: Any) -> None:
        self._task_name, self._options = task, options
        self.simulator = _build(task, 1, options)
        self.observation_space = self.simulator.observation_space
        self.action_space = self.simulator.action_space
        if not isinstance(self.simulator, Family):
            self.reward, self.terminated = self.simulator.reward, self.simulator.terminated
        self.dt = self.simulator.dt
        self.metadata = {**self.metadata, "render_fps": round(1 / self.dt)}
        self.render_mode = render_mode

    def batched(self, size: int) -> Task:
        """`size` new copies of the task that step together."""
        return _build(self._task_name, size, self._options)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.simulator.reset(self.np_random, _FIRST)
        if self.render_mode == "human":
            self.render()
        return self.simulator.observe(_FIRST)[0], {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        obs, rewards, terminated, info = self.simulator.step(np.asarray(action)[None], _FIRST)
        if self.render_mode == "human":
            self.render()
        details = {name: float(values[0]) for name, values in info.items()}
        return obs[0], float(rewards[0]), bool(terminated[0]), False, details

    def render(self) -> Any:
        return None if self.render_mode is None else self.simulator.render(self.render_mode)

    def close(self) -> None:
        self.simulator.close()


class FamilyEnv(TaskEnv):
    """One copy of a task family."""

    simulator: Family

    def sample_tasks(self, count: int, rng: np.random.Generator) -> list[Any]:
        return self.simulator.sample_tasks(count, rng)

    def set_task(self, task: Any) -> None:
        self.simulator.set_task(task, _FIRST)

    def get_task(self) -> Any:
        return copy.deepcopy(self.simulator.tasks[0])

    def batched(self, size: int) -> Task:
        copies: Any = super().batched(size)
        copies.set_task(self.get_task(), np.arange(size))
        return copies


class TaskVectorEnv(gym.vector.VectorEnv[Any, Any, Any]):
    """What `gymnasium.make_vec` returns. A finished copy resets on its next step."""

    metadata = {"autoreset_mode": gym.vector.AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self, task: str, num_envs: int = 1, max_episode_steps: int | None = None, **options: Any
    ) -> None:
        self.simulator = _build(task, num_envs, options)
        self.num_envs = num_envs
        self.max_episode_steps = max_episode_steps or self.simulator.horizon
        self.single_observation_space = self.simulator.observation_space
        self.single_action_space = self.simulator.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._all = np.arange(num_envs)
        self._steps = np.zeros(num_envs, int)
        self._finished = np.zeros(num_envs, bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Restart all copies, or those that `options["reset_mask"]` marks."""
        mask = (options or {}).get("reset_mask", np.ones(self.num_envs, bool))
        if not isinstance(mask, np.ndarray) or mask.dtype != bool:
            raise TypeError(f"reset_mask must be a NumPy array of booleans, not {mask!r}")
        if mask.shape != (self.num_envs,) or not mask.any():
            raise ValueError(f"reset_mask must have shape ({self.num_envs},), and mark some copy")
        super().reset(seed=seed)
        self._restart(self._all[mask])
        return self.simulator.observe(self._all), {}

    def step(
        self, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        running = ~self._finished
        rows = self._all[running]
        rewards, terminated = np.zeros(self.num_envs), np.zeros(self.num_envs, bool)
        info: dict[str, Any] = {}
        if len(rows):
            step = self.simulator.step(np.asarray(actions)[rows], rows)
            rewards[rows], terminated[rows] = step.rewards, step.terminated
            for name, values in step.info.items():
                info[name], info[f"_{name}"] = np.zeros(self.num_envs), running.copy()
                info[name][rows] = values
        self._steps += 1
        if not running.all():
            self._restart(self._all[~running])
        truncated = (self._steps >= self.max_episode_steps) & (self.max_episode_steps != -1)
        self._finished = terminated | truncated
        return self.simulator.observe(self._all), rewards, terminated, truncated, info

    def _restart(self, rows: np.ndarray) -> None:
        self.simulator.reset(self.np_random, rows)
        self._steps[rows], self._finished[rows] = 0, False
