"""The user's environment, as the rest of the toolkit sees it."""

import inspect
from collections.abc import Mapping
from typing import Any, Self

import gymnasium as gym
import numpy as np

from meta_mb.core import EnvSpec, UserError
from meta_mb.core.spec import TransitionFunction
from meta_mb.environments.batches import EnvBatch, GymBatch, TaskBatch
from meta_mb.environments.family import TaskFamily
from meta_mb.environments.making import EnvFactory, make_env, take_time_limit
from meta_mb_envs import FamilyEnv, TaskEnv, stock_reward

_USEFUL_COPIES = 20  # of an environment whose copies step one by one, more only cost memory


class Environment:
    """Builds, checks, batches and closes the copies of one environment.

    Args:
        source: A Gymnasium id, `module:id`, or a function that returns a new environment.
        kwargs: Arguments for `gymnasium.make` or for the function.
        horizon: Steps in an episode, in place of the environment's own time limit.
        max_instances: The most copies that may exist. At 1 it is built exactly once.
    """

    def __init__(
        self,
        source: str | EnvFactory,
        kwargs: Mapping[str, Any] | None = None,
        horizon: int | None = None,
        max_instances: int | None = None,
    ) -> None:
        self.source, self.kwargs, self.max_instances = source, dict(kwargs or {}), max_instances
        self.first = make_env(source, self.kwargs)
        self._copies = [self.first]
        self._batch: EnvBatch = GymBatch([self.first])
        try:
            own_limit = take_time_limit(source, self.first)
            if not (horizon := horizon or own_limit):
                raise UserError("the environment has no time limit; give one with --horizon")
            self.spec = describe_env(self.first, horizon)
        except BaseException:
            self.close()
            raise

    @property
    def factory(self) -> EnvFactory | None:
        """The function that builds it, if it has no id."""
        return None if isinstance(self.source, str) else self.source

    @property
    def most_copies(self) -> int | None:
        """How many episodes may run at once."""
        return self.max_instances or (None if self._own_task() else _USEFUL_COPIES)

    def family(self) -> TaskFamily:
        """Its tasks. An environment that has none is refused."""
        return TaskFamily(self.first)

    def settings(self) -> dict[str, Any]:
        """The run settings that describe it."""
        return {
            "env": None if self.factory else self.source,
            "env_kwargs": self.kwargs,
            "horizon": self.spec.horizon,
            "env_instances": self.max_instances,
        }

    def batch(self, size: int) -> EnvBatch:
        """At least `size` copies, which later calls reuse."""
        if size > self._batch.size:
            if task := self._own_task():
                self._batch = TaskBatch(task.batched(size))
            else:
                while len(self._copies) < size:
                    self._copies.append(make_env(self.source, self.kwargs))
                    take_time_limit(self.source, self._copies[-1])
                self._batch = GymBatch(self._copies)
        return self._batch

    def close(self) -> None:
        while self._copies:
            self._copies.pop().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _own_task(self) -> TaskEnv | None:
        """Our own task, if no wrapper changes what it does."""
        env = self.first
        neutral = (
            gym.wrappers.TimeLimit,
            gym.wrappers.OrderEnforcing,
            gym.wrappers.PassiveEnvChecker,
        )
        while isinstance(env, neutral):
            env = env.env
        return env if isinstance(env, TaskEnv) and type(env) in (TaskEnv, FamilyEnv) else None


def describe_env(env: gym.Env[Any, Any], horizon: int) -> EnvSpec:
    """The spec of an environment. Spaces that cannot be handled are refused."""
    observations, actions = (getattr(env, f"{x}_space", None) for x in ("observation", "action"))
    if not isinstance(observations, gym.spaces.Box) or len(observations.shape) != 1:
        raise UserError(
            f"the observation space must be a one-dimensional Box, but it is {observations}. "
            "Wrap the environment in gymnasium's FlattenObservation."
        )
    if isinstance(actions, gym.spaces.Discrete):
        low, high = np.array([[actions.start], [actions.start + actions.n - 1]])
    elif (
        isinstance(actions, gym.spaces.Box)
        and len(actions.shape) == 1
        and actions.dtype.kind == "f"
    ):
        low, high = actions.low, actions.high
    else:
        raise UserError(
            "the action space must be Discrete or a one-dimensional Box of floats, but it is "
            f"{actions}"
        )
    return EnvSpec(
        observation_size=observations.shape[0],
        action_low=low.astype(np.float32),
        action_high=high.astype(np.float32),
        horizon=horizon,
        reward=_rule(env, "reward") or stock_reward(env),
        terminated=_rule(env, "terminated"),
        discrete=isinstance(actions, gym.spaces.Discrete),
    )


def _rule(env: gym.Env[Any, Any], name: str) -> TransitionFunction | None:
    """The outermost method of this name that takes a transition. A `RewardWrapper`'s does not."""
    while True:
        method: Any = getattr(env, name, None)
        try:
            inspect.signature(method).bind("obs", "action", "next_obs", "xp")
        except (TypeError, ValueError):
            if not isinstance(env, gym.Wrapper):
                return None
            env = env.env
        else:
            return method
