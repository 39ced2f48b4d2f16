"""Task families: each copy has a task of its own, which its observation does not show."""

import copy
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from meta_mb_envs.task import Array, Task


class Family(Task):
    """A copy keeps the task that it was given over resets."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.tasks: list[Any] = [None] * size

    @classmethod
    def reward(cls, obs: Array, action: Array, next_obs: Array, xp: Any = np) -> Array:
        raise TypeError("a family's reward depends on its task, so only `outcome` knows it")

    @abstractmethod
    def sample_tasks(self, count: int, rng: np.random.Generator) -> list[Any]:
        """Tasks as JSON-like values."""

    @abstractmethod
    def apply(self, task: Any, rows: np.ndarray) -> None:
        """Make a task take effect, or raise a ValueError that says what a task looks like."""

    def set_task(self, task: Any, rows: np.ndarray) -> None:
        self.apply(task, rows)
        task = copy.deepcopy(task)
        for row in rows:
            self.tasks[row] = task


class GoalFamily(Family):
    """A family whose task is a number or a point, and changes only rewards and termination."""

    goal_shape: ClassVar[tuple[int, ...]] = ()

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.goals = np.zeros((size, *self.goal_shape))

    def apply(self, task: Any, rows: np.ndarray) -> None:
        goal = as_numbers(task)
        if goal is None or goal.shape != self.goal_shape:
            form = "a pair of numbers [x, y]" if self.goal_shape else "one number"
            raise ValueError(f"a task of {type(self).__name__} is {form}, not {task!r}")
        self.goals[rows] = goal


def as_numbers(value: Any) -> np.ndarray | None:
    """The value as an array of finite numbers, if it is one."""
    try:
        array = np.asarray(value, float)
    except (TypeError, ValueError):
        return None
    return array if np.isfinite(array).all() else None


def balanced(options: list[Any], count: int, rng: np.random.Generator) -> list[Any]:
    """Uniform draws in which the options come up equally often, as far as `count` allows."""
    order = np.resize(rng.permutation(len(options)), count)
    return [copy.copy(options[index]) for index in rng.permutation(order)]
