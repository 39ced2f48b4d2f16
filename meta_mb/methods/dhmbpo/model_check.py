"""Comparing the model's returns with real ones, on steps that it has not been fitted to."""

import dataclasses
import warnings

import numpy as np

from meta_mb.buffers.replay import n_step_transitions
from meta_mb.core import Params, Trajectories, Tree
from meta_mb.core.arrays import repeat
from meta_mb.core.seeds import stream
from meta_mb.methods.dhmbpo.averaging import ACTOR
from meta_mb.methods.dhmbpo.config import DHMBPORunSettings
from meta_mb.networks.context import CONTEXT
from meta_mb.samplers.model_sampler import ModelSampler
from meta_mb.stages.channels import EPISODES
from meta_mb.stages.fit import FitStage
from meta_mb.workers import Channel, Inbox, Report

POLICY_SAMPLE = "sample"
"""The extra by which a batch shows that the policy took it. Random or given steps lack it."""

_TOLERANCE = 0.3  # for each step, in spreads of the real rewards
_PATIENCE = 3  # batches in a row


def short_returns(batch: Trajectories, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """From each valid step, the return of up to `horizon` steps, and how many that stands for.

    A truncation or the batch's end leaves fewer. A termination does not: the rest earned 0.
    """
    summed = n_step_transitions(batch, horizon, 1.0)
    counted = n_step_transitions(batch._replace(rewards=np.ones_like(batch.rewards)), horizon, 1.0)
    return summed["rewards"], np.where(summed["discounts"] == 0, horizon, counted["rewards"])


class CheckedFitStage(FitStage):
    """Before it fits new steps, imagines the policy from their states, and compares the returns.

    The model is thus the one that the policy was trained in, and may have learned to exploit.

    Args:
        sampler: Imagines distribution rollouts, which are as far as the model is trusted.
    """

    inputs: tuple[Channel, ...] = (EPISODES, ACTOR)

    def __init__(self, sampler: ModelSampler, settings: DHMBPORunSettings) -> None:
        super().__init__(sampler.model, settings)
        self._sampler, self._rollouts = sampler, settings.distribution.rollouts
        self._checks = self._misses = 0

    def step(self, inbox: Inbox) -> Report:
        pairs = [
            self._check(batch, inbox[ACTOR])
            for batch in map(Trajectories.from_tree, inbox[EPISODES])
            if POLICY_SAMPLE in batch.extras and self._epochs
        ]
        imagined, real = np.reshape(pairs, (-1, 2)).T
        samples = {"ImaginedShortReturn": imagined, "RealShortReturn": real}
        return dataclasses.replace(super().step(inbox), samples=samples)

    def state(self) -> Tree:
        return super().state() | {"checks": self._checks, "misses": self._misses}

    def restore(self, state: Tree) -> None:
        super().restore(state)
        self._checks, self._misses = int(state["checks"]), int(state["misses"])

    def _check(self, batch: Trajectories, policy: Params) -> tuple[float, float]:
        """The mean imagined and real returns, from the same states and over as many steps."""
        rng, horizon = stream(self._settings.seed, "check", self._checks), self._sampler.horizon
        returns, lengths = short_returns(batch, horizon)
        rows = rng.integers(len(returns), size=self._rollouts)
        states = [batch.observations, *([batch.extras[CONTEXT]] if CONTEXT in batch.extras else [])]
        starts = np.concatenate(states, axis=-1)[batch.valid][None, rows]
        rollouts = self._sampler.sample(repeat(policy, 1), self._learner.params, starts, rng)
        rewards = np.asarray(rollouts.rewards)[0] * (np.arange(horizon) < lengths[rows, None])
        imagined, real = float(rewards.sum(axis=1).mean()), float(returns[rows].mean())
        spread = self._return_spread(batch, lengths[rows].mean())
        self._checks += 1
        self._misses = self._misses + 1 if abs(imagined - real) > _TOLERANCE * spread > 0 else 0
        if self._misses == _PATIENCE:
            warnings.warn(_warning(imagined, real, horizon), stacklevel=1)
        return imagined, real

    def _return_spread(self, batch: Trajectories, steps: float) -> float:
        """The rewards' standard deviation, for each step.

        Where episodes terminate, their distance from 0 counts too, and a last reward counts once.
        """
        rewards, ends = (
            np.concatenate([self._learner.buffer[x], getattr(batch, x)[batch.valid]], dtype=float)
            for x in ("rewards", "terminated")
        )
        if not ends.any():
            return steps * float(rewards.std())
        return steps * _root_mean_square(rewards[ends == 0]) + _root_mean_square(rewards[ends > 0])


def _root_mean_square(values: np.ndarray) -> float:
    return float(np.linalg.norm(values) / np.sqrt(max(1, len(values))))


def _warning(imagined: float, real: float, horizon: int) -> str:
    effect = (
        "The policy may be exploiting the model's errors"
        if imagined > real
        else "The policy may be avoiding dangers that are not real"
    )
    return (
        f"the model and the environment have disagreed for {_PATIENCE} batches in a row: over up "
        f"to {horizon} steps from the same states, the policy earns {imagined:.4g} in the model "
        f"and {real:.4g} in reality. {effect}. More data often mends this. If it lasts, give "
        "--history where the observation hides part of the state, raise model.max_epochs, or try "
        "a model-free method"
    )
