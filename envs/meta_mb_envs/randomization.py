"""Domain randomisation: a wrapper that turns any environment into a family of tasks."""

import copy
import inspect
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import load_env_creator

from meta_mb_envs.model_fields import FIELDS, ModelFields

_INNER = "task"
_FORMS = '[low, high], one number, a list of three or more, or {"choices": [...]}'


class RandomPhysics(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Each task gives new factors to fields of a MuJoCo model, or new values to arguments.

    A task maps the names in `ranges` to those. If the environment is a family already, its own task
    is there too, as `task`. What a task leaves out is as the environment was built.

    Args:
        ranges: By name, `[low, high]`, or the values to choose from: one, three or more, or any
            number as `{"choices": [...]}`. A name is a field such as `body_mass`, one body's as
            `body_mass.torso`, or a keyword argument. With `{"choices": [0], "one_of": [names]}`,
            each task changes the field of only one of those, or of any if `one_of` is true.
        build: Makes the environment again with other arguments; by default `gymnasium.make`.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        ranges: Mapping[str, Any],
        build: Callable[..., gym.Env[Any, Any]] | None = None,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, ranges=ranges)
        super().__init__(env)
        if not isinstance(ranges, Mapping) or not ranges:
            raise ValueError('name what to randomise, such as {"body_mass": [0.75, 1.25]}')
        self._build, self._first_spec = build, env.spec
        self._fields, self._arguments = ModelFields(env), dict[str, Any]()
        self._is_family = env.has_wrapper_attr("sample_tasks")
        self._draws = [self._draw_of(str(name), x) for name, x in ranges.items()]
        self._task: dict[str, Any] = {}

    def sample_tasks(self, count: int, rng: np.random.Generator) -> list[Any]:
        return self._sampled("sample_tasks", count, rng)

    def sample_test_tasks(self, count: int, rng: np.random.Generator) -> list[Any]:
        has_own = self.env.has_wrapper_attr("sample_test_tasks")
        return self._sampled("sample_test_tasks" if has_own else "sample_tasks", count, rng)

    def get_task(self) -> Any:
        inner = {_INNER: self.env.get_wrapper_attr("get_task")()} if self._is_family else {}
        return copy.deepcopy(self._task) | inner

    def set_task(self, task: Any) -> None:
        """Factors take effect at once. New arguments build the environment again, so reset it."""
        if not isinstance(task, Mapping):
            raise ValueError(f"a task maps names to factors or values, and is not {task!r}")
        own = {k: x for k, x in task.items() if not (k == _INNER and self._is_family)}
        factors = {name: x for name, x in own.items() if self._fields.knows(name)}
        arguments = {name: x for name, x in own.items() if name not in factors}
        self._fields.check(factors)
        for name in arguments:
            self._check_argument(name)
        self._fields.scale({})
        if arguments != self._arguments:
            self._rebuild(arguments)
        if self._is_family and _INNER in task:
            self.env.get_wrapper_attr("set_task")(task[_INNER])
        self._fields.scale(factors)
        self._task = copy.deepcopy(own)

    def _sampled(self, method: str, count: int, rng: np.random.Generator) -> list[Any]:
        tasks = [dict(draw(rng) for draw in self._draws) for _ in range(count)]
        if not self._is_family:
            return tasks
        inner = self.env.get_wrapper_attr(method)(count, rng)
        return [task | {_INNER: x} for task, x in zip(tasks, inner, strict=True)]

    def _draw_of(self, name: str, given: Any) -> Callable[[np.random.Generator], tuple[str, Any]]:
        options = dict(given) if isinstance(given, Mapping) else {}
        names = [name]
        if one_of := options.pop("one_of", None):
            parts = self._fields.parts(name) if one_of is True else np.ravel(one_of)
            names = [f"{name}.{part}" for part in parts]
        values, is_range = _values(name, options or given)
        for each in names:
            if self._fields.knows(each):
                for value in values:
                    self._fields.check({each: value})
            else:
                self._check_argument(each)

        def draw(rng: np.random.Generator) -> tuple[str, Any]:
            value = rng.uniform(*values) if is_range else values[rng.integers(len(values))]
            return names[rng.integers(len(names))], value

        return draw

    def _check_argument(self, name: str) -> None:
        creator: Any = self._first_spec and self._first_spec.entry_point
        creator = load_env_creator(creator) if isinstance(creator, str) else creator
        plain = _keywords(self._build) or _keywords(creator)
        if name not in plain or name == "render_mode":
            arguments = ", ".join(x for x in plain if x not in ("render_mode", _INNER)) or "none"
            fields = f" Its model's fields are {', '.join(FIELDS)}." * self._fields.exist
            raise ValueError(
                f"there is no {name} to randomise.{fields} Its keyword arguments are {arguments}."
            )

    def _rebuild(self, arguments: dict[str, Any]) -> None:
        spec: Any = self._first_spec
        new = self._build(**arguments) if self._build else gym.make(spec, **arguments)
        if any(
            gym.spaces.flatdim(getattr(new, x)) != gym.spaces.flatdim(getattr(self.env, x))
            for x in ("observation_space", "action_space")
        ):
            new.close()
            raise ValueError(f"{', '.join(arguments)} changes the size of the environment's spaces")
        self.env.close()
        self.env, self._arguments, self._fields = new, arguments, ModelFields(new)


def _keywords(function: Any) -> list[str]:
    known = inspect.signature(function).parameters if function else {}
    return [k for k, x in known.items() if x.kind in (x.POSITIONAL_OR_KEYWORD, x.KEYWORD_ONLY)]


def _values(name: str, given: Any) -> tuple[list[Any], bool]:
    """The values, and whether they are the two ends of a range."""
    form = None
    if isinstance(given, Mapping):
        form, given = next(iter(given.items())) if len(given) == 1 else ("", None)
    is_list = isinstance(given, list | tuple | np.ndarray)
    values = [np.asarray(x).tolist() for x in given] if is_list else [given]
    is_pair = len(values) == 2 and all(isinstance(x, Real) and type(x) is not bool for x in values)
    if form not in (None, "choices", "range") or not values or (form == "range" and not is_pair):
        raise ValueError(f"{name} takes {_FORMS}")
    if (is_range := is_pair and form != "choices") and not -np.inf < values[0] <= values[
        1
    ] < np.inf:
        raise ValueError(f"the range of {name} must be finite and run upwards, unlike {values}")
    return values, is_range
