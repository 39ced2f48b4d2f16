"""Task families: environments with `sample_tasks`, `set_task` and `get_task`."""

import contextlib
import copy
import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from meta_mb.core import RunError, UserError
from meta_mb.core.arrays import as_json
from meta_mb.core.errors import describe
from meta_mb.core.seeds import stream

_METHODS = {"sample_tasks": "self, count, rng", "set_task": "self, task", "get_task": "self"}
_TRIES = 200


def is_family(env: gym.Env[Any, Any]) -> bool:
    return all(env.has_wrapper_attr(name) for name in _METHODS)


class TaskFamily:
    """The tasks of one environment. Each method is taken from the outermost layer that has it.

    Args:
        num_levels: Training then has only so many tasks, the same in every run, and tests others.
    """

    def __init__(self, env: gym.Env[Any, Any], num_levels: int | None = None) -> None:
        self._env, self._num_levels = env, num_levels
        if missing := [name for name in _METHODS if not env.has_wrapper_attr(name)]:
            signatures = ", ".join(f"{name}({_METHODS[name]})" for name in missing)
            raise UserError(
                f"this needs a family of tasks, and the environment is none. Give it {signatures}, "
                "or use --randomize; see docs/families.md, or `meta-mb list` for our families."
            )

    def sample(self, count: int, rng: np.random.Generator, test: bool = False) -> list[Any]:
        """Draw tasks. Test tasks come from `sample_test_tasks`, if the family has that."""
        if not self._num_levels:
            return self._drawn(count, rng, test)
        if test:
            return self.sample_others(count, rng, self.levels)
        return [self.levels[i] for i in np.resize(rng.permutation(self._num_levels), count)]

    def sample_others(self, count: int, rng: np.random.Generator, seen: Sequence[Any]) -> list[Any]:
        """Test tasks that are none of those `seen`."""
        known, found = {json.dumps(x) for x in as_json(seen)}, []
        for _ in range(_TRIES):
            drawn = self._drawn(count, rng, test=True)
            found += [x for x in drawn if json.dumps(as_json(x)) not in known]
            if len(found) >= count:
                return found[:count]
        raise UserError(
            f"the family seems to have no task beside these {len(known)}, so none can be held out "
            "or changed to; randomise more, lower any --num-levels, or give eval its --tasks"
        )

    @cached_property
    def levels(self) -> list[Any]:
        """The fixed training tasks, which all differ."""
        count, rng, found = self._num_levels or 0, stream(0, "levels"), dict[str, Any]()
        for _ in range(_TRIES):
            found |= {json.dumps(as_json(x)): x for x in self._drawn(count, rng, test=False)}
            if len(found) >= count:
                return [*found.values()][:count]
        raise UserError(f"the family seems to have only {len(found)} tasks; lower --num-levels")

    def _drawn(self, count: int, rng: np.random.Generator, test: bool) -> list[Any]:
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

    def native(self, tasks: Sequence[Any]) -> list[Any]:
        """Tasks from JSON, in the form that `sample_tasks` gives: with arrays, tuples and keys."""
        [example] = self.sample(1, np.random.default_rng(0))
        return [_shaped_like(example, task) for task in tasks]

    def check(self, tasks: Sequence[Any]) -> None:
        """Refuse the user's tasks if the environment does."""
        for task in tasks:
            try:
                self._set(task)
            except RunError as error:
                raise UserError(str(error)) from error

    @contextlib.contextmanager
    def holding(self, task: Any) -> Iterator[None]:
        """Set a task, and refuse an environment in which it does not outlast the block."""
        self._set(task)
        before = self._get()
        yield
        if self._get() != before:
            raise UserError(
                "the environment's reset() changed its task, so no episode would be on the task "
                "that it was given. Only set_task() may change it"
            )

    def _set(self, task: Any) -> None:
        try:
            self._env.get_wrapper_attr("set_task")(copy.deepcopy(task))
        except Exception as error:
            raise RunError(f"the environment's set_task() failed: {describe(error)}") from error

    def _get(self) -> Any:
        return as_json(self._env.get_wrapper_attr("get_task")())


def _shaped_like(example: Any, task: Any) -> Any:
    """What does not fit the example is left as it is, for `set_task` to refuse."""
    if isinstance(example, np.ndarray):
        with contextlib.suppress(TypeError, ValueError):
            return np.array(task, example.dtype if example.dtype.kind == "f" else None)
    if isinstance(example, dict) and isinstance(task, dict):
        keys = dict(zip(as_json(example), example, strict=True))
        return {keys.get(k, k): _shaped_like(example.get(keys.get(k)), x) for k, x in task.items()}
    if isinstance(example, list | tuple) and isinstance(task, list) and len(task) == len(example):
        items = map(_shaped_like, example, task)
        return type(example)(*items) if hasattr(example, "_fields") else type(example)(items)
    return task
