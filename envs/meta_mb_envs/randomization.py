"""Domain randomisation: a wrapper that turns any environment into a family of tasks."""

import copy
import inspect
import itertools
import warnings
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import load_env_creator

from meta_mb_envs.model_fields import FIELDS, ModelFields, spellings

_INNER = "task"
_FEW = 5  # a narrower range of whole numbers may be meant as a continuous one
_FORMS = '[low, high], one number, a list of three or more, or {"choices": [...]}'


class RandomPhysics(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Each task gives new factors to fields of a MuJoCo model, or new values to arguments.

    Each `reset` draws a task, until `set_task` is first called.

    A task maps the names in `ranges` to those. If the environment is a family already, its own task
    is there too, as `task`. What a task leaves out is as the environment was built.

    Args:
        ranges: By name, `[low, high]`, or the values to choose from: one, three or more, or any
            number as `{"choices": [...]}`. A name is a field such as `body_mass`, one body's as
            `body_mass.torso`, or a keyword argument. With `{"choices": [0], "one_of": [names]}`,
            each task changes the field of only one of those, or of any if `one_of` is true.
        build: Makes the environment again with other arguments; by default `gymnasium.make`.
    """

    keeps_pace = True  # one step of its own is one of the environment's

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
        if env.has_wrapper_attr("draws_at_reset"):
            raise ValueError("the environment is randomised already, and factors would compound")
        self.draws_at_reset, self.randomizes_arguments = True, False
        self._build, self._first_spec = build, env.spec
        self._fields = ModelFields(env)
        self._arguments: dict[str, Any] | None = {}
        self._is_family = env.has_wrapper_attr("sample_tasks")
        for name, other in itertools.combinations(map(str, ranges), 2):
            if self._fields.knows(name) and other in spellings(name):
                raise ValueError(f"{name} and {other} are the same; leave one out")
        self._draws = [self._draw_of(str(name), x) for name, x in ranges.items()]
        self._task, self._rng = dict[str, Any](), np.random.default_rng()

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if self.draws_at_reset:
            if seed is not None:
                self._rng = np.random.default_rng([seed, 1])
            self._apply(self.sample_tasks(1, self._rng)[0])
        return self.env.reset(seed=seed, options=options)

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
        self.draws_at_reset = False
        self._apply(task)

    def _apply(self, task: Any) -> None:
        if not isinstance(task, Mapping):
            raise ValueError(f"a task maps names to factors or values, and is not {task!r}")
        own = {k: x for k, x in task.items() if not (k == _INNER and self._is_family)}
        factors = {name: x for name, x in own.items() if self._fields.knows(name)}
        arguments = {name: x for name, x in own.items() if name not in factors}
        self._fields.check(factors)
        for name in arguments:
            self._default_of(name)
        self._fields.scale({})
        if arguments != self._arguments:
            self._rebuild(arguments)
        if self._is_family and _INNER in task:
            self.env.get_wrapper_attr("set_task")(task[_INNER])
        self._fields.scale(factors)
        self._task = copy.deepcopy(own)

    def _sampled(self, method: str, count: int, rng: np.random.Generator) -> list[Any]:
        columns = [draw.sample(count, rng) for draw in self._draws]
        tasks = [dict(row) for row in zip(*columns, strict=True)]
        if not self._is_family:
            return tasks
        inner = self.env.get_wrapper_attr(method)(count, rng)
        return [task | {_INNER: x} for task, x in zip(tasks, inner, strict=True)]

    def _draw_of(self, name: str, given: Any) -> "_Draw":
        options = dict(given) if isinstance(given, Mapping) else {}
        names = [name]
        if (one_of := options.pop("one_of", None)) is not None and one_of is not False:
            parts = self._fields.parts(name) if one_of is True else np.ravel(one_of)
            if not (names := [f"{name}.{part}" for part in parts]):
                raise ValueError(f"the one_of of {name} is empty; name parts, or give true for all")
        draw = _Draw(names, *_values(name, options or given))
        if self._fields.knows(name):
            return self._of_factors(name, draw)
        self.randomizes_arguments = True
        return self._of_argument(draw)

    def _of_factors(self, name: str, draw: "_Draw") -> "_Draw":
        for each, value in itertools.product(draw.names, draw.values):
            self._fields.check({each: value})
        if not (names := [x for x in draw.names if not self._fields.is_zero(x)]):
            raise ValueError(f"{name} is 0 in this model, so no factor would change it")
        if other := self._fields.rougher_geom(names[0], least := min(draw.values)):
            warnings.warn(
                f"a contact has the larger friction of its two geoms, so {names[0]} × {least} has "
                f"no effect against {other}. To lower friction, randomise that of all geoms",
                stacklevel=1,
            )
        return draw._replace(names=names)

    def _of_argument(self, draw: "_Draw") -> "_Draw":
        name, values = draw.names[0], draw.values
        default = self._default_of(name)
        if type(default) in (int, float) and (texts := [x for x in values if isinstance(x, str)]):
            raise ValueError(f"{name} takes numbers, without quotes, not {texts[0]!r}")
        is_whole = draw.is_range and all(type(x) is int for x in (*values, default))
        if is_whole and 0 < values[1] - values[0] < _FEW:
            warnings.warn(
                f"{name} takes only whole numbers, as its default is one. For all between, write "
                f"{[float(x) for x in values]}",
                stacklevel=1,
            )
        return draw._replace(is_whole=is_whole)

    def _default_of(self, name: str) -> Any:
        """Of a keyword argument. Behind `**kwargs`, only building can tell whether it is one."""
        creator: Any = self._first_spec and self._first_spec.entry_point
        creator = load_env_creator(creator) if isinstance(creator, str) else creator
        plain = _keywords(self._build)
        plain = plain if plain.keys() - {"**"} or not creator else _keywords(creator)
        named = [x for x in plain if x not in ("render_mode", _INNER, "**")]
        if name not in named and (named or "**" not in plain or self._fields.exist):
            if not (self._build or self._first_spec or self._fields.exist):
                raise ValueError(
                    f"to randomise {name}, make the environment with gymnasium.make, or pass build"
                )
            arguments = ", ".join(named) or "none"
            fields = f" Its model's fields are {', '.join(FIELDS)}." * self._fields.exist
            raise ValueError(
                f"there is no {name} to randomise.{fields} Its keyword arguments are {arguments}."
            )
        return plain.get(name)

    def _rebuild(self, arguments: dict[str, Any]) -> None:
        spec: Any = self._first_spec
        sizes, rng = _sizes(self.env), self.env.unwrapped.np_random
        self.env.close()
        self._arguments = None  # if building fails, the next task builds it again
        self.env = self._build(**arguments) if self._build else gym.make(spec, **arguments)
        self.env.unwrapped.np_random = rng  # so that one seed still decides all later resets
        self._fields = ModelFields(self.env)
        if _sizes(self.env) != sizes:
            raise ValueError(f"{', '.join(arguments)} changes the size of the environment's spaces")
        self._arguments = arguments


class _Draw(NamedTuple):
    """How one entry of a task is drawn: its name, and its value."""

    names: list[str]
    values: list[Any]
    is_range: bool
    is_whole: bool = False

    def sample(self, count: int, rng: np.random.Generator) -> list[tuple[str, Any]]:
        """Stratified (a Latin hypercube), so that a few tasks cover the range."""
        places = [(rng.permutation(count) + rng.random(count)) / count for _ in range(2)]
        return [
            (self.names[int(x * len(self.names))], self._quantile(float(y)))
            for x, y in zip(*places, strict=True)
        ]

    def _quantile(self, fraction: float) -> Any:
        if not self.is_range:
            return self.values[int(fraction * len(self.values))]
        low, high = self.values
        if self.is_whole:
            return low + int(fraction * (high - low + 1))
        return low + fraction * (high - low)


def _sizes(env: gym.Env[Any, Any]) -> list[int]:
    return [gym.spaces.flatdim(x) for x in (env.observation_space, env.action_space)]


def _keywords(function: Any) -> dict[str, Any]:
    """Their defaults. `**` stands for any others."""
    known = inspect.signature(function).parameters.values() if function else ()
    named = {
        x.name: x.default for x in known if x.kind in (x.POSITIONAL_OR_KEYWORD, x.KEYWORD_ONLY)
    }
    return named | ({"**": None} if any(x.kind == x.VAR_KEYWORD for x in known) else {})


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
