"""Scoring a policy, after each step of adaptation if it adapts: for training and for `eval`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from meta_mb.core import Params, Trajectories
from meta_mb.core.arrays import repeat
from meta_mb.core.contents import AdaptationKind
from meta_mb.core.trajectories import EPISODE_SUCCESS
from meta_mb.environments.environment import Environment
from meta_mb.environments.shortened import Shortened
from meta_mb.environments.trials import Trials, split_trials, steps_by_episode
from meta_mb.policies import Policy
from meta_mb.samplers.sampler import Sampler

if TYPE_CHECKING:
    from meta_mb.algos.fine_tuning import FineTuning
    from meta_mb.meta_algos import Adaptation
    from meta_mb.samplers.processor import SampleProcessor

ADAPTATION_EPISODES = 20
_TASKS_AT_ONCE, _EPISODES_AT_ONCE = 10, 100  # these bound the memory

AdaptationStep = Callable[[Params, Trajectories, np.random.Generator], Params]
"""From each task's parameters and episodes to its new parameters."""


class Scores(NamedTuple):
    """Returns as `[step, task, episode]`, and the adapted parameters with a leading task axis.

    Attributes:
        successes: 1 or 0 for each of those episodes, or NaN if the environment has not said.
        cut_at: The steps after which episodes were cut, if any were.
    """

    returns: np.ndarray
    successes: np.ndarray
    adapted: Params
    cut_at: int | None = None


@dataclass(frozen=True)
class EvaluationProtocol:
    """How a policy adapts to a task before it is scored.

    Attributes:
        steps: Of adaptation in training. None if the policy adapts only on request.
        adaptation, processor: What gradient steps need.
        fine_tuning: What that kind needs.
    """

    kind: AdaptationKind = "none"
    steps: int | None = None
    adaptation: "Adaptation | None" = None
    processor: "SampleProcessor | None" = None
    fine_tuning: "FineTuning | None" = None

    def evaluator(
        self,
        env: Environment | Shortened,
        policy: Policy,
        steps: int | None,
        rollouts: int | None = None,
        clear_state: bool = False,
    ) -> "Evaluator":
        """The one for so many steps."""
        if self.kind == "memory":
            if steps:
                return MemoryEvaluator(env, policy, clear_state)
            return PlainEvaluator(Trials(env, 1), policy)
        adaptation, processor = self.adaptation, self.processor
        rollouts = rollouts or ADAPTATION_EPISODES

        def inferring(params: Params, batch: Trajectories, rng: np.random.Generator) -> Params:
            return policy.after_episodes(params, batch)

        def inner_step(params: Params, batch: Trajectories, rng: np.random.Generator) -> Params:
            assert adaptation
            assert processor
            return adaptation.step_each(params, processor.process(batch))

        if steps and self.kind == "context":
            return AdaptingEvaluator(env, policy, lambda params: inferring, rollouts=1)
        if steps and (tuning := self.fine_tuning):
            return AdaptingEvaluator(env, tuning.algo.policy, tuning.begin, rollouts)
        if steps and adaptation and processor:
            return AdaptingEvaluator(env, adaptation.policy, lambda params: inner_step, rollouts)
        return PlainEvaluator(env, policy)


class _Test(NamedTuple):
    """The scored episodes, as the arguments of `Sampler.sample` that follow the parameters."""

    tasks: int | Sequence[Any]
    episodes: int
    rng: np.random.Generator
    deterministic: bool


class Evaluator(ABC):
    """A way to adapt."""

    def run(
        self,
        params: Params,
        tasks: Sequence[Any] | None,
        steps: int,
        episodes: int,
        rng: np.random.Generator,
        deterministic: bool = True,
    ) -> Scores:
        """Score `episodes` episodes of each task after 0 to `steps` steps.

        If `tasks` is None, the one task is the environment as it is.
        """
        if tasks is None:
            return self._run(repeat(params, 1), steps, _Test(1, episodes, rng, deterministic))
        groups = [tasks[i : i + _TASKS_AT_ONCE] for i in range(0, len(tasks), _TASKS_AT_ONCE)]
        parts = [
            self._run(repeat(params, len(g)), steps, _Test(g, episodes, rng, deterministic))
            for g in groups
        ]
        adapted = {name: np.concatenate([part.adapted[name] for part in parts]) for name in params}
        return _joined(parts, 1, adapted)

    @abstractmethod
    def _run(self, params: Params, steps: int, test: _Test) -> Scores: ...


class LimitedEvaluator(Evaluator):
    """Another, whose episodes are cut after `max_steps`.

    Args:
        total_steps: One episode is run first, and then only as many like it as fit in these.
    """

    def __init__(
        self,
        build: Callable[[Environment | Shortened], Evaluator],
        env: Environment,
        max_steps: int | None,
        total_steps: int | None = None,
    ) -> None:
        self._env, self._total = Shortened(env, max_steps), total_steps
        self._inner = build(self._env if max_steps or total_steps else env)

    def run(self, *arguments: Any, **options: Any) -> Scores:
        return super().run(*arguments, **options)._replace(cut_at=self._env.cut_at)

    def _run(self, params: Params, steps: int, test: _Test) -> Scores:
        if steps or test.tasks != 1 or not self._total:
            return self._inner._run(params, steps, test)
        before = self._env.steps
        first = self._inner._run(params, steps, test._replace(episodes=1))
        if (more := min(test.episodes, self._total // (self._env.steps - before)) - 1) < 1:
            return first
        rest = self._inner._run(params, steps, test._replace(episodes=more))
        return _joined([first, rest], 2, params)


class PlainEvaluator(Evaluator):
    """The policy does not adapt, so there is only step 0."""

    def __init__(self, env: Environment | Shortened | Trials, policy: Policy) -> None:
        self._sampler = Sampler(env, policy, scores=True)

    def _run(self, params: Params, steps: int, test: _Test) -> Scores:
        parts = []
        for left in range(test.episodes, 0, -_EPISODES_AT_ONCE):
            count = min(_EPISODES_AT_ONCE, left)
            parts.append(_scored(self._sampler.sample(params, *test._replace(episodes=count))))
        return _joined(parts, 2, params)


class AdaptingEvaluator(Evaluator):
    """A step changes each task's parameters, after `rollouts` unscored, exploring episodes.

    Args:
        begin: Gives the step, from the first parameters.
    """

    def __init__(
        self,
        env: Environment | Shortened,
        policy: Policy,
        begin: Callable[[Params], AdaptationStep],
        rollouts: int,
    ) -> None:
        self._sampler = Sampler(env, policy, scores=True)
        self._begin, self._rollouts = begin, rollouts

    def _run(self, params: Params, steps: int, test: _Test) -> Scores:
        parts, step = [_scored(self._sampler.sample(params, *test))], self._begin(params)
        for _ in range(steps):
            batch = self._sampler.sample(params, test.tasks, self._rollouts, test.rng)
            params = step(params, batch, test.rng)
            parts.append(_scored(self._sampler.sample(params, *test)))
        return _joined(parts, 0, params)


class MemoryEvaluator(Evaluator):
    """A step is an episode that the policy remembers. With `clear_state`, it forgets each."""

    def __init__(
        self, env: Environment | Shortened, policy: Policy, clear_state: bool = False
    ) -> None:
        self._env, self._policy, self._clear_state = env, policy, clear_state

    def _run(self, params: Params, steps: int, test: _Test) -> Scores:
        length, trials = (1, steps + 1) if self._clear_state else (steps + 1, 1)
        sampler = Sampler(Trials(self._env, length), self._policy, scores=True)
        parts = []
        for _ in range(trials):
            batch = sampler.sample(params, *test)
            successes = _successes(batch, steps_by_episode(batch, length))
            batch, returns, lengths = split_trials(batch, length)
            parts.append(Scores(returns, successes, {}))
        # The adapted policy starts in the hidden state of the first trial's last episode.
        state, begun = None, lengths[:-1, :, 0].sum(axis=0)
        first_state = params["first_state"].copy()
        for time in range(begun.max()):
            state = self._policy.remember(params, batch.observations[:, :1, time], state)[1]
            assert state is not None
            first_state[time < begun] = state[time < begun, 0]
        return _joined(parts, 0, params | {"first_state": first_state})


def _scored(batch: Trajectories) -> Scores:
    """One step's, from a batch with an episode in each row."""
    return Scores(batch.episode_returns()[None], _successes(batch, batch.valid[None]), {})


def _successes(batch: Trajectories, within: np.ndarray) -> np.ndarray:
    """Of the episodes whose steps `within` marks along its last axis."""
    if (said := batch.extras.get(f"info.{EPISODE_SUCCESS}")) is None:
        return np.full(within.shape[:-1], np.nan)
    return np.any(within & (said > 0), axis=-1).astype(float)


def _joined(parts: Sequence[Scores], axis: int, adapted: Params) -> Scores:
    returns = np.concatenate([part.returns for part in parts], axis)
    return Scores(returns, np.concatenate([part.successes for part in parts], axis), adapted)
