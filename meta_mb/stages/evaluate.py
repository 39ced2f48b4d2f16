"""Scoring the policy while it trains."""

import warnings

import numpy as np

from meta_mb.core import Interrupted, Params, Tree
from meta_mb.core.seeds import stream
from meta_mb.core.settings import RunSettings
from meta_mb.core.stopping import is_overdue, is_pending
from meta_mb.environments.environment import Environment
from meta_mb.policies import Policy
from meta_mb.stages.channels import POLICY
from meta_mb.stages.evaluators import EvaluationProtocol, LimitedEvaluator, Scores
from meta_mb.workers import Inbox, Report, Stage


class EvaluateStage(Stage):
    """A step scores the latest policy. It changes nothing, and its steps do not count.

    Args:
        protocol: If it has steps of adaptation, each episode is on a new test task.
        is_shared: Whether training uses `env` too.
    """

    inputs = (POLICY,)

    def __init__(
        self,
        env: Environment,
        policy: Policy,
        protocol: EvaluationProtocol,
        settings: RunSettings,
        is_shared: bool = True,
    ) -> None:
        self._env, self._policy, self._protocol, self._is_shared = env, policy, protocol, is_shared
        self._settings, self._count = settings, 0

    def step(self, inbox: Inbox) -> Report:
        settings, rng = self._settings, stream(self._settings.seed, "score", self._count)
        episodes, limit = settings.evaluation.episodes, settings.step_limits.evaluation
        self._count += 1
        if settings.is_slow_to_score and is_pending():  # it may have to compile first
            return Report()
        try:
            scores = self._score(inbox[POLICY], episodes, rng, limit)
        except Interrupted:
            if not is_overdue():
                raise
            return Report()  # the iteration's real steps are yet to be saved
        metrics = {"EvalReturn": float(scores.returns[-1].mean())}
        if scores.cut_at:
            metrics["EvalCutAt"] = scores.cut_at
            warnings.warn(
                f"EvalReturn is of episodes that were cut after {limit} steps; "
                "--step-limits.evaluation sets that",
                stacklevel=1,
            )
        return Report(metrics=metrics)

    def score(self, params: Params, episodes: int, rng: np.random.Generator) -> Scores:
        """The final score: raw, deterministic returns."""
        limits = self._settings.step_limits
        scores = self._score(params, episodes, rng, limits.final, limits.final_total)
        return scores._replace(adapted={})

    def _score(
        self, params: Params, episodes: int, rng: np.random.Generator, *limits: int | None
    ) -> Scores:
        env, steps = self._env.spare() if self._is_shared else self._env, self._protocol.steps
        with env.evaluating():
            evaluator = LimitedEvaluator(
                lambda x: self._protocol.evaluator(x, self._policy, steps), env, *limits
            )
            if steps is None:
                return evaluator.run(params, None, 0, episodes, rng)
            tasks = env.family().sample(episodes, rng, test=True)
            return evaluator.run(params, tasks, steps, 1, rng)

    def state(self) -> Tree:
        return {"count": self._count}

    def restore(self, state: Tree) -> None:
        self._count = int(state["count"])
