"""Fitting the dynamics ensemble."""

import warnings

import numpy as np

from meta_mb.core import EnvSpec, Trajectories, Tree, UserError
from meta_mb.core.seeds import stream
from meta_mb.core.settings import ModelSettings
from meta_mb.dynamics import DynamicsModel, EnsembleLearner
from meta_mb.stages.channels import EPISODES, MODEL
from meta_mb.workers import Inbox, Report, Stage

_TOLERATED_REWARD_ERROR = 0.5  # in deviations of the real reward


class FitStage(Stage):
    """A step takes in new episodes and trains one epoch, unless every member has stopped."""

    inputs = (EPISODES,)
    outputs = (MODEL,)

    def __init__(
        self, model: DynamicsModel, spec: EnvSpec, settings: ModelSettings, seed: int
    ) -> None:
        self._learner = EnsembleLearner(model, settings, stream(seed, "model"))
        self._spec, self._seed = spec, seed
        self._epochs = 0

    def step(self, inbox: Inbox) -> Report:
        rng = stream(self._seed, "fit", self._epochs)
        if batches := [Trajectories.from_tree(message) for message in inbox[EPISODES]]:
            for batch in batches:
                _check_rules(self._spec, batch)
            parts = [batch.transitions() for batch in batches]
            self._learner.add({k: np.concatenate([p[k] for p in parts]) for k in parts[0]}, rng)
        if not self._learner.active.any():
            return Report()
        metrics = self._learner.epoch(rng)
        self._epochs += 1
        return Report({MODEL: self._learner.params}, metrics)

    def state(self) -> Tree:
        return {"epochs": self._epochs, "learner": self._learner.state()}

    def restore(self, state: Tree) -> None:
        self._epochs = int(state["epochs"])
        self._learner.restore(state["learner"])


def _check_rules(spec: EnvSpec, batch: Trajectories) -> None:
    """Imagination is worthless if its rewards or endings are not the environment's."""
    transitions = *batch.transitions().values(), np
    if spec.terminated is None and batch.terminated.any():
        raise UserError(
            "a real episode terminated, but the environment has no method terminated(self, obs, "
            "action, next_obs, xp), so imagined episodes never would. Add it, and "
            "start or resume the run; see docs/environments.md."
        )
    if spec.terminated is not None and np.any(
        spec.terminated(*transitions) != batch.terminated[batch.valid]
    ):
        warnings.warn("the environment's terminated() disagrees with its step()", stacklevel=1)
    if spec.reward is not None:
        real = batch.rewards[batch.valid]
        error = np.sqrt(np.mean(np.square(spec.reward(*transitions) - real)))
        if not error <= _TOLERATED_REWARD_ERROR * real.std() + 1e-4 * np.abs(real).max():
            warnings.warn(
                "the environment's reward() disagrees with the rewards of its step(); the "
                "policy learns from reward(), and a wrapper's changes do not reach it",
                stacklevel=1,
            )
