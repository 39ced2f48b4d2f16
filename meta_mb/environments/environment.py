"""The user's environment, as the rest of the toolkit sees it."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Self

import gymnasium as gym
import numpy as np

from meta_mb.core import EnvSpec, UserError
from meta_mb.core.history import RunningHistory
from meta_mb.core.imports import import_object
from meta_mb.core.prior import Prior, PriorFunction, RunningPrior
from meta_mb.core.settings import RobotSettings, RunSettings
from meta_mb.core.trajectories import Steps
from meta_mb.environments.batches import EnvBatch, SeededBatch, TaskBatch
from meta_mb.environments.episode_info import EpisodeTotals
from meta_mb.environments.factory import EnvFactory, make_env
from meta_mb.environments.family import TaskFamily, is_family
from meta_mb.environments.gym_batch import GymBatch
from meta_mb.environments.levels import LevelFactory
from meta_mb.environments.portable import Portable
from meta_mb.environments.processes import ProcessBatch
from meta_mb.environments.reconnecting import ReconnectingEnv
from meta_mb.environments.simulators import is_known_simulator
from meta_mb.environments.spaces import describe_env, step_seconds
from meta_mb.environments.step_recorder import StepRecorder
from meta_mb.environments.stock_batch import StockBatch, is_stock_runner
from meta_mb.environments.time_limits import UNLIMITED, Horizon, time_limit
from meta_mb.environments.variations import ResetSeeds, Variation, beneath, check_variation
from meta_mb_envs import FamilyEnv, TaskEnv

_USEFUL_COPIES = 20  # of an environment whose copies step one by one, more only cost memory


class Environment:
    """Builds, checks, batches and closes the copies of one environment.

    Args:
        source: A Gymnasium id, `module:id`, or a function that returns a new environment.
        kwargs: Arguments for `gymnasium.make` or for the function.
        horizon: Steps in an episode, in place of the environment's own time limit.
        max_instances: The most copies that may exist. At 1 it is built exactly once.
        processes: That step the copies, this one included. Our own tasks use threads instead.
        real_time: Slows steps down to this many times real time.
        robot: Time-outs and reconnecting.
        levels: Builds levels from the source, which are then used in its place.
        fallback_horizon: The horizon, if neither that is given nor the environment has a limit.
        randomize, num_levels, preprocessing, action_low, action_high, prior, prior_bound: As the
            settings of those names.
        change_at: The step of each episode at which its task changes. A task is then a pair.

    Attributes:
        recorder: Sees every step, and hands those of training to its `sink`, if it has one.
        heartbeat: Called whenever any episodes or segments end.
    """

    heartbeat: Callable[[], None] | None = None
    exists = True
    prior: Prior | None = None
    _running_prior: RunningPrior | None = None
    _history: RunningHistory | None = None
    _family: tuple[gym.Env[Any, Any], TaskFamily] | None = None

    def __init__(
        self,
        source: str | EnvFactory,
        kwargs: Mapping[str, Any] | None = None,
        horizon: int | None = None,
        max_instances: int | None = None,
        processes: int = 1,
        *,
        real_time: float | None = None,
        robot: RobotSettings | None = None,
        levels: LevelFactory | None = None,
        fallback_horizon: int | None = None,
        randomize: Mapping[str, Any] | None = None,
        num_levels: int | None = None,
        change_at: int | None = None,
        preprocessing: str = "none",
        action_low: Sequence[float] = (),
        action_high: Sequence[float] = (),
        prior: str | PriorFunction | None = None,
        prior_bound: float = RunSettings.prior_bound,
    ) -> None:
        self.source, self.kwargs, self.max_instances = source, dict(kwargs or {}), max_instances
        self.processes, self.real_time, self.robot = processes, real_time, robot or RobotSettings()
        self.levels, source = levels, levels or source
        self.variation = Variation(dict(randomize or {}), num_levels, change_at, preprocessing)
        build = partial(make_env, source, self.kwargs, horizon, fallback_horizon, self.variation)
        first = ReconnectingEnv(build, self.robot)
        try:
            check_variation(first.env, num_levels, max_instances)
            limit = time_limit(first.env) or UNLIMITED
            is_imposed = levels is not None or isinstance(beneath(first.env), Horizon)
            self.spec = dataclasses.replace(
                describe_env(first.env, *limit),
                is_horizon_imposed=is_imposed,
                is_family=is_family(first.env) and not isinstance(first.env, ResetSeeds),
            )
            if levels:  # the levels' functions are for their own observations
                self.spec = dataclasses.replace(self.spec, reward=None, terminated=None)
            self._limits: dict[str, Any] = {
                "action_low": tuple(action_low),
                "action_high": tuple(action_high),
            }
            self.spec = _narrowed(self.spec, action_low, action_high)
            self._use_prior(prior, prior_bound)
            self._pace = step_seconds(first.env) / real_time if real_time else 0.0
        except BaseException:
            first.close()
            raise
        self.recorder = StepRecorder(is_eager=max_instances == 1)
        self._local = GymBatch(build, self.spec, self.robot, first)
        self._copies: SeededBatch = self._local
        if processes > 1:
            elsewhere = partial(make_env, Portable(source), *build.args[1:])  # type: ignore[arg-type]
            self._copies = ProcessBatch(self._local, processes, elsewhere)
        self._batch: EnvBatch = self._copies
        self._totals = EpisodeTotals()
        self._spare: Environment | None = None

    @classmethod
    def of(
        cls,
        source: str | EnvFactory,
        settings: RunSettings,
        fallback_horizon: int | None = None,
        change_at: int | None = None,
        prior: PriorFunction | None = None,
    ) -> Self:
        """The environment as a run's settings describe it. A `prior` replaces the one they name."""
        levels = (
            LevelFactory(source, *both, settings.horizon) if (both := settings.levels()) else None
        )
        return cls(
            source,
            settings.env_kwargs,
            settings.horizon,
            settings.env_instances,
            settings.env_processes,
            real_time=settings.real_time,
            robot=settings.robot,
            levels=levels,
            fallback_horizon=fallback_horizon,
            randomize=settings.randomize,
            num_levels=settings.num_levels,
            change_at=change_at,
            preprocessing=settings.preprocessing,
            action_low=settings.action_low,
            action_high=settings.action_high,
            prior=prior or settings.prior,
            prior_bound=settings.prior_bound,
        )

    @property
    def first(self) -> gym.Env[Any, Any]:
        """The first copy."""
        return self._local.copies[0].env

    @property
    def factory(self) -> EnvFactory | None:
        """The function that builds it, if it has no id."""
        return None if isinstance(self.source, str) else self.source

    @property
    def may_be_robot(self) -> bool:
        return self.max_instances == 1 and not is_known_simulator(self.source)

    @property
    def most_copies(self) -> int | None:
        """How many episodes may run at once."""
        return self.max_instances or (None if self._own_task() else _USEFUL_COPIES)

    def use_history(self, steps: int) -> None:
        """From the next reset on, show so many past observations and actions too."""
        if steps == self.spec.history:
            return
        if self.spec.images:
            raise UserError(
                "history is for observations that are vectors; stack images with "
                "gymnasium.wrappers.FrameStackObservation"
            )
        self.spec = self.spec.with_history(steps)
        self._history = RunningHistory(self.spec) if steps else None

    def as_chosen(self, steps: Steps) -> Steps:
        """Stored steps, with the actions that a policy beside the `prior` would have chosen."""
        if self.prior is None:
            return steps
        return steps | {"actions": self.prior.chosen(steps["observations"], steps["actions"])}

    def family(self) -> TaskFamily:
        """Its tasks. An environment that has none is refused."""
        if self._family is None or self._family[0] is not self.first:  # it may have reconnected
            self._family = self.first, TaskFamily(self.first, self.variation.num_levels)
        return self._family[1]

    def settings(self) -> dict[str, Any]:
        """The run settings that describe it."""
        return {
            "env": None if self.factory else self.source,
            "env_kwargs": self.kwargs,
            "horizon": self.spec.horizon if self.spec.has_exact_horizon else None,
            "randomize": self.variation.randomize,
            "num_levels": self.variation.num_levels,
            "preprocessing": self.variation.preprocessing,
            **self._limits,
            **self._prior_settings,
            "env_instances": self.max_instances,
            "env_processes": self.processes,
            "real_time": self.real_time,
            "robot": self.robot,
        }

    def spare(self) -> "Environment":
        """Other copies, for use that must not disturb these; or, under a cap, these."""
        if self.max_instances:
            return self
        if self._spare is None:
            prior: Any = self.prior and {
                "prior": self.prior.function,
                "prior_bound": self.prior.bound,
            }
            self._spare = Environment(
                self.source,
                self.kwargs,
                self.settings()["horizon"],
                None,
                self.processes,
                robot=self.robot,
                levels=self.levels,
                **vars(self.variation),
                **self._limits,
                **prior or {},
            )
        self._spare.recorder.sink = self.recorder.sink
        self._spare.use_history(self.spec.history)
        return self._spare

    @contextlib.contextmanager
    def evaluating(self) -> Iterator[None]:
        """Pause the `recorder`, and `real_time`, which stands for a robot that gathers data."""
        pace, self._pace = self._pace, 0.0
        try:
            with self.recorder.paused():
                yield
        finally:
            self._pace = pace

    @contextlib.contextmanager
    def sampling(self) -> Iterator[None]:
        """Around episodes or segments that run side by side. However they end, steps are kept."""
        try:
            yield
        finally:
            self.recorder.flush()
        if self.heartbeat:
            self.heartbeat()

    def batch(self, size: int, test_tasks: bool = False) -> EnvBatch:
        """At least `size` copies, which later calls reuse.

        In a task family, an episode that is given no task draws one: a training or a test task.
        """
        if (task := self._own_task()) and self.max_instances != 1:
            if self._batch is self._copies or size > self._batch.size:
                self._batch = TaskBatch(task.batched(size), self.spec.horizon)
        elif size > self._batch.size and self._is_stock_runner():
            self._batch = StockBatch(self.first.unwrapped, size, self.spec.horizon)
        elif size > self._batch.size:
            self._copies.grow(size)
        self._batch.pace, self._batch.recorder = self._pace, self.recorder
        self._batch.history, self._batch.totals = self._history, self._totals
        self._batch.prior = self._running_prior
        if self.spec.is_family or self.variation.num_levels:
            self._batch.draw_tasks = lambda count, rng: self.family().sample(count, rng, test_tasks)
        return self._batch

    def close(self) -> None:
        try:
            self._copies.close()
        finally:
            if self._spare:
                self._spare.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _use_prior(self, prior: str | PriorFunction | None, bound: float) -> None:
        """The environment's rules take the plant's actions, which a model then does not know."""
        self._prior_settings: dict[str, Any] = {}
        if prior is not None:
            self.spec = dataclasses.replace(self.spec, reward=None, terminated=None)
            self.prior = Prior(
                import_object(prior) if isinstance(prior, str) else prior, self.spec, bound
            )
            self._running_prior = RunningPrior(self.prior)
            self._prior_settings = {"prior": prior, "prior_bound": bound}

    def _is_stock_runner(self) -> bool:
        is_plain = self.processes == 1 and not (self.max_instances or self.kwargs)
        return is_plain and is_stock_runner(self.source, _bare(self.first))

    def _own_task(self) -> TaskEnv | None:
        """Our own task, if no wrapper changes what it does."""
        env = _bare(self.first)
        return env if isinstance(env, TaskEnv) and type(env) in (TaskEnv, FamilyEnv) else None


def _bare(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    """Beneath the wrappers that only check it, or limit its time."""
    stock = gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker
    while isinstance(env, (Horizon, *stock)):
        env = env.env
    return env


def _narrowed(spec: EnvSpec, low: Sequence[float], high: Sequence[float]) -> EnvSpec:
    narrow, slack = spec.within(low, high), 1e-3 * spec.action_frame()[1]
    if np.any(
        (narrow.action_low < spec.action_low - slack)
        | (narrow.action_high > spec.action_high + slack)
    ):
        raise UserError(
            f"the bounds {narrow.action_low} to {narrow.action_high} reach beyond the "
            f"environment's, {spec.action_low} to {spec.action_high}"
        )
    if spec.discrete and not np.array_equal(narrow.options, spec.options):
        raise UserError("discrete actions take no other bounds than their own; use an action mask")
    return narrow
