"""Copies of an environment behind one interface, with what they return checked and copied."""

import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from meta_mb.core import MetaMBError, RunError, UserError
from meta_mb.core.errors import describe
from meta_mb.environments.family import TaskFamily
from meta_mb_envs import Family, Task


class BatchStep(NamedTuple):
    """One row for each copy that was stepped. `info` is NaN where a copy gave no value."""

    observations: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    info: dict[str, np.ndarray]


class EnvBatch(ABC):
    """Methods act on the copies whose indices are `rows`. No copy ever resets by itself."""

    size: int

    def reset(
        self, rng: np.random.Generator, rows: np.ndarray, tasks: Sequence[Any] | None = None
    ) -> np.ndarray:
        """Start episodes. In a task family, `tasks` gives each of the rows its task."""
        return _finite(self._reset(rng, rows, tasks), "an observation from reset()")

    def step(self, actions: np.ndarray, rows: np.ndarray) -> BatchStep:
        step = self._step(actions, rows)
        _finite(step.observations, "an observation from step()")
        _finite(step.rewards, "a reward")
        return step

    @abstractmethod
    def _reset(
        self, rng: np.random.Generator, rows: np.ndarray, tasks: Sequence[Any] | None
    ) -> np.ndarray: ...

    @abstractmethod
    def _step(self, actions: np.ndarray, rows: np.ndarray) -> BatchStep: ...


def _finite(values: np.ndarray, what: str) -> np.ndarray:
    finite = np.isfinite(values)
    if not finite.all():
        where = f", at index {np.argwhere(~finite)[0][1]}" if values.ndim > 1 else ""
        raise RunError(f"the environment returned NaN or infinity in {what}{where}")
    return values


class TaskBatch(EnvBatch):
    """One of our own tasks, whose copies step in one call."""

    def __init__(self, task: Task) -> None:
        self.size, self._task = task.size, task

    def _reset(
        self, rng: np.random.Generator, rows: np.ndarray, tasks: Sequence[Any] | None
    ) -> np.ndarray:
        if tasks is not None and isinstance(self._task, Family):
            for task, group in groupby(zip(tasks, rows, strict=True), key=itemgetter(0)):
                self._task.set_task(task, np.array([row for _, row in group]))
        self._task.reset(rng, rows)
        return self._task.observe(rows)

    def _step(self, actions: np.ndarray, rows: np.ndarray) -> BatchStep:
        obs, rewards, terminated, info = self._task.step(actions, rows)
        return BatchStep(obs, rewards, terminated, np.zeros(len(rows), bool), info)


class GymBatch(EnvBatch):
    """Any Gymnasium environments, stepped one after the other."""

    def __init__(self, envs: list[gym.Env[Any, Any]]) -> None:
        self.size, self._envs = len(envs), envs

    def _reset(
        self, rng: np.random.Generator, rows: np.ndarray, tasks: Sequence[Any] | None
    ) -> np.ndarray:
        def reset(env: gym.Env[Any, Any], number: int) -> np.ndarray:
            with nullcontext() if tasks is None else TaskFamily(env).holding(tasks[number]):
                obs, _ = _parts(env.reset(seed=int(rng.integers(2**31))), "reset", "obs, info")
            return _observation(obs, env)

        return np.stack([_guarded(reset, self._envs[row], n) for n, row in enumerate(rows)])

    def _step(self, actions: np.ndarray, rows: np.ndarray) -> BatchStep:
        def step(env: gym.Env[Any, Any], action: np.ndarray) -> tuple[Any, ...]:
            space: Any = env.action_space
            given = (
                int(action[0])
                if isinstance(space, gym.spaces.Discrete)
                else np.clip(action.astype(space.dtype), space.low, space.high)
            )
            obs, reward, terminated, truncated, info = _parts(
                env.step(given), "step", "obs, reward, terminated, truncated, info"
            )
            numeric = {
                str(name).replace("/", "."): float(value)
                for name, value in info.items()
                if isinstance(value, numbers.Real | np.bool_)
            }
            reward = np.asarray(reward, float).item()
            return _observation(obs, env), reward, bool(terminated), bool(truncated), numeric

        steps = [_guarded(step, self._envs[r], a) for r, a in zip(rows, actions, strict=True)]
        obs, rewards, terminated, truncated, infos = zip(*steps, strict=True)
        names = dict.fromkeys(name for info in infos for name in info)
        return BatchStep(
            np.stack(obs),
            np.array(rewards),
            np.array(terminated),
            np.array(truncated),
            {name: np.array([info.get(name, np.nan) for info in infos]) for name in names},
        )


def _parts(result: Any, method: str, names: str) -> Any:
    if not isinstance(result, tuple | list) or len(result) != names.count(",") + 1:
        raise UserError(f"the environment's {method}() must return ({names}), as in Gymnasium")
    return result


def _observation(obs: Any, env: gym.Env[Any, Any]) -> np.ndarray:
    """A copy, since an environment may write into the same array again."""
    space = env.observation_space
    obs = np.array(obs, space.dtype)
    if obs.shape != space.shape:
        raise ValueError(f"the observation has shape {obs.shape}, but its space has {space.shape}")
    return obs


def _guarded(call: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return call(*arguments)
    except MetaMBError:
        raise
    except Exception as error:
        raise RunError(f"the environment's {call.__name__}() failed: {describe(error)}") from error
