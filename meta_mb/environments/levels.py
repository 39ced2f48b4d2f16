"""Levels of rising difficulty, as one environment whose task says which is played."""

import contextlib
import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from meta_mb.core import UserError
from meta_mb.core.settings import AdviceSettings, LevelSettings
from meta_mb.environments.advice import Advised
from meta_mb.environments.factory import EnvFactory, make_env
from meta_mb.environments.family import TaskFamily, is_family
from meta_mb.environments.portable import Portable
from meta_mb.environments.spaces import describe_env
from meta_mb.environments.time_limits import Horizon, Timekeeper, time_limit


@dataclasses.dataclass(frozen=True)
class Level:
    """An advised environment, with its time limit and the return at which an episode succeeds."""

    name: str
    env: Advised
    limit: int | None
    success_return: float | None


def level_task(level: int, earlier_share: float = 0.0, advice: bool = True) -> dict[str, Any]:
    """A task of `Levels`, which are counted from 0. The last is also −1."""
    return {"level": level, "earlier_share": earlier_share, "advice": advice}


class Levels(Timekeeper):
    """Plays the level of its task or, in a fraction of the episodes, an earlier one.

    The last `info` of an episode has its `level` and whether it `is_success`.
    """

    def __init__(self, levels: Sequence[Level], task: dict[str, Any]) -> None:
        super().__init__(levels[task["level"]].env)
        self.levels, self._task, self._shown = levels, task, task
        self.max_steps = max(level.limit or 0 for level in levels)
        self._rng = np.random.default_rng(0)

    def sample_tasks(self, count: int, rng: np.random.Generator) -> list[dict[str, Any]]:
        """An episode that is given no level plays the one that this was built to show."""
        return [self._shown] * count

    def set_task(self, task: dict[str, Any]) -> None:
        self._task = task

    def get_task(self) -> dict[str, Any]:
        return self._task

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        if options.get("seed") is not None:
            self._rng = np.random.default_rng([options["seed"], 2])
        self._number, self._return = self._task["level"] % len(self.levels), 0.0
        if self._number and self._rng.random() < self._task["earlier_share"]:
            self._number = int(self._rng.integers(self._number))
        self.env = self.levels[self._number].env
        self.env.silent = not self._task["advice"]
        if not is_family(self.env):
            return self.env.reset(**options)
        family = TaskFamily(self.env)
        with family.holding(*family.sample(1, self._rng)):
            return self.env.reset(**options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        level = self.levels[self._number]
        self._return += np.asarray(reward).item()
        said = info.pop("is_success", None)
        if terminated or truncated:
            info["is_success"] = _succeeded(self._return, level.success_return, said)
        return obs, reward, terminated, truncated, info | {"level": self._number}

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            for level in self.levels:
                stack.callback(level.env.close)


def _succeeded(total: float, least: float | None, said: Any) -> bool:
    return bool(total >= least if least is not None else total > 0 if said is None else said)


@dataclasses.dataclass(frozen=True)
class LevelFactory:
    """Builds the `Levels` of a run, given its environment's arguments.

    Attributes:
        horizon: Unless this is the longest of the levels' own time limits, it replaces them all.
        shown: The level that is played until a task is set; by default the last.
        subgoal_size: As `Advised` takes it.
    """

    source: str | EnvFactory
    settings: LevelSettings
    advice: AdviceSettings
    horizon: int | None
    shown: str | None = None
    subgoal_size: int = 0

    def __call__(self, **kwargs: Any) -> gym.Env[Any, Any]:
        with contextlib.ExitStack() as built:
            levels = self._build(kwargs, built)
            _check_alike(levels)
            longest = max(level.limit or 0 for level in levels)
            if self.horizon not in (None, longest):
                longest = self.horizon or 0
            if not longest:
                raise UserError("the levels have no time limit; give one with --horizon")
            keeps_own = longest == max(level.limit or 0 for level in levels)
            for number, level in enumerate(levels):
                if not (keeps_own and level.limit):
                    level.env.env = Horizon(level.env.env, longest)
                    levels[number] = dataclasses.replace(level, limit=longest)
            built.pop_all()
        names = [level.name for level in levels]
        first = names.index(self.shown) if self.shown else len(levels) - 1
        return Levels(levels, level_task(first))

    def __reduce__(self) -> tuple[Any, ...]:
        others = (getattr(self, field.name) for field in dataclasses.fields(self)[1:])
        return LevelFactory, (Portable(self.source), *others)

    def _build(self, kwargs: Mapping[str, Any], built: contextlib.ExitStack) -> list[Level]:
        def level(name: str | None) -> Level:
            is_named = name is not None and not _is_id(name)
            source = self.source if name is None or is_named else name
            env = make_env(source, {**kwargs, "level": name} if is_named else kwargs)
            built.callback(env.close)
            least = self.settings.success_return
            if least is None and env.spec:
                least = env.spec.reward_threshold
            advised = Advised(
                env, subgoal_size=self.subgoal_size, **dataclasses.asdict(self.advice)
            )
            own_name = kwargs.get("level") or (source if isinstance(source, str) else "the last")
            limit = time_limit(env)
            return Level(name or own_name, advised, limit.steps if limit else None, least)

        names: list[str | None] = [*self.settings.levels]
        if all(map(_is_id, self.settings.levels)) and self.source not in names:
            names.append(None)
        levels = [level(name) for name in names]
        if names == [None] and "level" not in kwargs:
            offered = getattr(levels[0].env.unwrapped, "default_levels", None)
            if offered:
                built.close()
                levels = [level(name) for name in offered]
        if self.shown and all(x.name != self.shown for x in levels):
            levels.append(level(self.shown))
        return levels


def _is_id(level: str) -> bool:
    return bool(re.search(r"-v\d+$", level))


def _check_alike(levels: Sequence[Level]) -> None:
    """One policy must fit them all."""

    def spaces(level: Level) -> tuple[Any, ...]:
        return describe_env(level.env, horizon=1).layout, level.env.action_space

    for level in levels[1:]:
        if spaces(level) != spaces(levels[0]):
            first, other = (
                f"{x.name} has observations {x.env.env.observation_space!s:.200} and actions "
                f"{x.env.action_space}"
                for x in (levels[0], level)
            )
            raise UserError(f"the levels' spaces differ: {first}, but {other}")
