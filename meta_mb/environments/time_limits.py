"""When episodes are truncated. An environment keeps its own time limit unless it is given another.

So wrappers see each truncation, and an episode is the one that a plain Gymnasium loop would see.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym

from meta_mb.core.settings.step_limits import NO_LIMIT
from meta_mb.environments.control_suite import ComposerClock, inner_env

Env = gym.Env[Any, Any]
_NEVER = 2**62
_PLAIN_WRAPPERS = (gym.Wrapper, gym.ObservationWrapper, gym.RewardWrapper, gym.ActionWrapper)
_SKIPPING_WRAPPERS = ("Atari", "Autoreset", "Repeat", "Skip")  # in the names of Gymnasium's own


class TimeLimit(NamedTuple):
    """The steps in an episode. Below a wrapper that may repeat or skip steps, that is a guess."""

    steps: int
    is_exact: bool


UNLIMITED = TimeLimit(NO_LIMIT, is_exact=False)
"""Stands in where the environment ends its own episodes, or never does."""


class Timekeeper(gym.Wrapper[Any, Any, Any, Any]):
    """A wrapper that answers for the time limits below it. No episode has over `max_steps`."""

    max_steps: int


@dataclass
class _Clock:
    """An object that counts steps in one attribute, and truncates at the number in another."""

    owner: Any
    count_name: str
    limit_name: str
    stride: int = 1  # its steps for one of the agent's

    @property
    def count(self) -> int:
        return getattr(self.owner, self.count_name) or 0


class Horizon(Timekeeper):
    """Truncates after `max_steps` of the agent's steps, in place of the time limits below.

    Those limits are made to fire in the last step, so the wrappers in between see it end.
    """

    def __init__(self, env: Env, max_steps: int) -> None:
        super().__init__(env)
        self.max_steps, self._taken = max_steps, 0
        self._clocks = [clock for clock, _ in _limits(env) if clock]

    def reset(self, **options: Any) -> Any:
        self._taken = 0
        self._set_limits(is_last=False)
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        self._taken += 1
        self._set_limits(is_last := self._taken >= self.max_steps)
        counts = [clock.count for clock in self._clocks]
        result = self.env.step(action)
        for clock, before in zip(self._clocks, counts, strict=True):
            clock.stride = clock.stride if is_last else max(1, clock.count - before)
        if is_last and isinstance(result, tuple | list) and len(result) == 5:
            return *result[:3], True, result[4]
        return result

    def _set_limits(self, is_last: bool) -> None:
        for clock in self._clocks:
            setattr(
                clock.owner, clock.limit_name, clock.count + clock.stride if is_last else _NEVER
            )


def time_limit(env: Env) -> TimeLimit | None:
    """The environment's own, if it has one."""
    if not (limits := [limit for _, limit in _limits(env)]):
        return None
    steps = min(x.steps for x in [x for x in limits if x.is_exact] or limits)
    return TimeLimit(steps, all(x.is_exact for x in limits))


def with_horizon(env: Env, horizon: int | None) -> Env:
    """The environment with episodes of so many steps or, given None, as it is."""
    return env if horizon is None or time_limit(env) == (horizon, True) else Horizon(env, horizon)


def _limits(env: Env) -> Iterator[tuple[_Clock | None, TimeLimit]]:
    is_exact = True
    while isinstance(env, gym.Wrapper):
        if isinstance(env, Timekeeper):
            yield None, TimeLimit(env.max_steps, is_exact)
            return
        if isinstance(env, gym.wrappers.TimeLimit):
            clock = _Clock(env, "_elapsed_steps", "_max_episode_steps")
            yield clock, TimeLimit(env._max_episode_steps, is_exact)
        is_exact, env = is_exact and _keeps_pace(type(env)), env.env
    if (suite := inner_env(env)) is not None:  # a DeepMind Control task keeps its limit inside
        suite = ComposerClock(suite) if hasattr(suite, "_time_limit") else suite
        if (limit := getattr(suite, "_step_limit", math.inf)) < _NEVER:
            yield _Clock(suite, "_step_count", "_step_limit"), TimeLimit(math.ceil(limit), is_exact)


def _keeps_pace(wrapper: type[gym.Wrapper[Any, Any, Any, Any]]) -> bool:
    """Whether it surely takes one step of its environment for each of its own, and no others."""
    if getattr(wrapper, "keeps_pace", False):
        return True
    if wrapper.__module__.startswith("gymnasium."):
        return not any(word in wrapper.__name__ for word in _SKIPPING_WRAPPERS)
    return any((x.step, x.reset) == (wrapper.step, wrapper.reset) for x in _PLAIN_WRAPPERS)
