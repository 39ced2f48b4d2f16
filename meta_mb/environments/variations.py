"""What a run lays over its environment: random physics, reset seeds as levels, a change of task."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np

from meta_mb.core import UserError
from meta_mb.core.arrays import as_json
from meta_mb.environments.family import TaskFamily, is_family
from meta_mb.environments.simulators import is_known_simulator
from meta_mb_envs import RandomPhysics

Env = gym.Env[Any, Any]
_SEEDS = 2**31


@dataclass(frozen=True)
class Variation:
    """The settings of these names, and the step of a change of task."""

    randomize: Mapping[str, Any] = field(default_factory=dict)
    num_levels: int | None = None
    change_at: int | None = None
    preprocessing: str = "none"

    def built(self, build: Callable[..., Env]) -> Env:
        """`build` takes further arguments of the environment."""
        env = build()
        try:
            if self.randomize:
                env = _randomized(env, self.randomize, build)
            if self.change_at:
                return TaskChange(env, self.change_at)
        except BaseException:
            env.close()
            raise
        return ResetSeeds(env) if self.num_levels and not is_family(env) else env


def check_variation(env: Env, num_levels: int | None, max_instances: int | None) -> None:
    """Refuse, before any step, what would fail or harm later."""
    is_rebuilt = env.has_wrapper_attr(name := "randomizes_arguments") and env.get_wrapper_attr(name)
    if is_rebuilt and max_instances == 1 and not is_known_simulator(env.spec and env.spec.id):
        raise UserError(
            "each value of a keyword argument builds the environment again, but it may be a robot, "
            "so we build it once. For a simulator, give --env-instances above 1; or else give it "
            "set_task(), as in docs/families.md"
        )
    if num_levels:
        TaskFamily(env, num_levels).sample(1, np.random.default_rng(0), test=True)


def _randomized(env: Env, ranges: Mapping[str, Any], build: Callable[..., Env]) -> Env:
    try:
        return RandomPhysics(env, ranges, build)
    except ValueError as error:
        raise UserError(f"--randomize: {error}") from None


def beneath(env: Env) -> Env:
    """The environment that a `Variation` was laid over."""
    while isinstance(env, RandomPhysics | ResetSeeds | TaskChange):
        env = env.env
    return env


class ResetSeeds(gym.Wrapper[Any, Any, Any, Any]):
    """A family whose task is the seed of `reset`."""

    keeps_pace, _seed = True, 0

    def sample_tasks(self, count: int, rng: np.random.Generator) -> list[int]:
        return rng.integers(_SEEDS, size=count).tolist()

    def set_task(self, task: int) -> None:
        if not isinstance(task, int) or task < 0:
            raise ValueError(f"a level is a seed, a whole number of 0 or more, not {task!r}")
        self._seed = task

    def get_task(self) -> int:
        return self._seed

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self.env.reset(seed=self._seed, options=options)


class TaskChange(gym.Wrapper[Any, Any, Any, Any]):
    """A task is a pair of the family's: each episode begins on one, and goes on with the other."""

    keeps_pace = True

    def __init__(self, env: Env, step: int) -> None:
        super().__init__(env)
        self._family, self._step, self._taken = TaskFamily(env), step, 0
        self._pair = [env.get_wrapper_attr("get_task")()] * 2

    def sample_tasks(self, count: int, rng: np.random.Generator) -> list[list[Any]]:
        firsts = self._family.sample(count, rng, test=True)
        return [[x, *self._family.sample_others(1, rng, [x])] for x in firsts]

    sample_test_tasks = sample_tasks

    def set_task(self, task: Any) -> None:
        if not isinstance(task, list | tuple) or len(task) != 2:
            raise ValueError(f"with a change of task, each task is a pair of them, not {task!r}")
        self._pair = list(task)

    def get_task(self) -> Any:
        return self._pair

    def reset(self, **options: Any) -> Any:
        self._taken = 0
        self.env.get_wrapper_attr("set_task")(self._pair[0])
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        if self._taken == self._step and as_json(self._pair[0]) != as_json(self._pair[1]):
            inner = beneath(self.env)
            self.env.get_wrapper_attr("set_task")(self._pair[1])
            if beneath(self.env) is not inner:
                raise UserError(
                    "a keyword argument cannot change within an episode; randomise a MuJoCo field, "
                    "or give the environment set_task(), as in docs/families.md"
                )
        self._taken += 1
        return self.env.step(action)
