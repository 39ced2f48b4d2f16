"""Task families: environments with `sample_tasks`, `set_task` and `get_task`."""

import contextlib
import copy
import json
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from meta_mb.core import RunError, UserError
from meta_mb.core.errors import describe

_METHODS = {"sample_tasks": "self, count, rng", "set_task": "self, task", "get_task": "self"}


def is_family(env: gym.Env[Any, Any]) -> bool:
    return all(env.has_wrapper_attr(name) for name in _METHODS)


class TaskFamily:
    """The tasks of one environment. Each method is taken from the outermost layer that has it."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        self._env = env
        if missing := [name for name in _METHODS if not env.has_wrapper_attr(name)]:
            wanted = ", ".join(f"{name}({_METHODS[name]})" for name in missing)
            raise UserError(
                f"this needs a family of tasks, and the environment is none. Give it {wanted}; "
                "see docs/families.md, or `meta-mb list` for our families."
            )

    def sample(self, count: int, rng: np.random.Generator, test: bool = False) -> list[Any]:
        """Draw tasks. Test tasks come from `sample_test_tasks`, if the family has that."""
        separate = test and self._env.has_wrapper_attr("sample_test_tasks")
        name = "sample_test_tasks" if separate else "sample_tasks"
        try:
            tasks = list(self._env.get_wrapper_attr(name)(count, rng))
        except Exception as error:
            raise UserError(
                f"the environment's {name}(count, rng) failed: {describe(error)}"
            ) from error
        if len(tasks) != count:
            raise UserError(f"the environment's {name}() gave {len(tasks)} tasks, not {count}")
        as_json(tasks)
        return tasks

    def check(self, tasks: Sequence[Any]) -> None:
        """Refuse the user's tasks if the environment does."""
        for task in tasks:
            try:
                self._set(task)
            except RunError as error:
                raise UserError(str(error)) from error

    @contextlib.contextmanager
    def holding(self, task: Any) -> Iterator[None]:
        """Set a task, and see to it that it outlasts the reset inside the block."""
        self._set(task)
        before = self._get()
        yield
        if self._get() != before:
            warnings.warn(
                "the environment's reset() changed its task. The task is set again, but the "
                "first observation may belong to the other one",
                stacklevel=1,
            )
            self._set(task)

    def _set(self, task: Any) -> None:
        try:
            self._env.get_wrapper_attr("set_task")(copy.deepcopy(task))
        except Exception as error:
            raise RunError(f"the environment's set_task() failed: {describe(error)}") from error

    def _get(self) -> Any:
        return as_json(self._env.get_wrapper_attr("get_task")())


def as_json(tasks: Any) -> Any:
    """Tasks as plain values, with NumPy's arrays and numbers turned into Python's."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        raise UserError(
            "a task must be made of numbers, text, lists, arrays and dicts, but one holds a "
            f"{type(value).__name__}"
        )

    return json.loads(json.dumps(tasks, default=plain))
