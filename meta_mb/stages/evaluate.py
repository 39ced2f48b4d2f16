"""Scoring the policy while it trains."""

import numpy as np

from meta_mb.core import Params, Tree
from meta_mb.core.seeds import stream
from meta_mb.core.settings import RunSettings
from meta_mb.environments.environment import Environment
from meta_mb.policies import Policy
from meta_mb.stages.channels import POLICY
from meta_mb.stages.evaluators import EvaluationProtocol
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
        rng = stream(self._settings.seed, "score", self._count)
        returns = self.score(inbox[POLICY], self._settings.evaluation.episodes, rng)
        self._count += 1
        return Report(metrics={"EvalReturn": float(returns[-1].mean())})

    def score(self, params: Params, episodes: int, rng: np.random.Generator) -> np.ndarray:
        """Raw, deterministic returns, as `[adaptation step, episode]`."""
        env = self._env.spare() if self._is_shared else self._env
        with env.evaluating():
            evaluator = self._protocol.evaluator(env, self._policy, steps := self._protocol.steps)
            if steps is None:
                return evaluator.run(params, None, 0, episodes, rng).returns[:, 0]
            tasks = env.family().sample(episodes, rng, test=True)
            return evaluator.run(params, tasks, steps, 1, rng).returns[..., 0]

    def state(self) -> Tree:
        return {"count": self._count}

    def restore(self, state: Tree) -> None:
        self._count = int(state["count"])
