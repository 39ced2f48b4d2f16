"""Learning from replay with the help of a model."""

from typing import Any

import numpy as np

from meta_mb.algos import Algo
from meta_mb.buffers import Replay
from meta_mb.core import Metrics, Params, Trajectories, Tree
from meta_mb.core.arrays import repeat, to_numpy
from meta_mb.core.settings import MBPOSettings
from meta_mb.samplers import ModelSampler
from meta_mb.samplers.model_sampler import diverged
from meta_mb.stages.channels import EPISODES, MODEL
from meta_mb.stages.off_policy import ReplayStage
from meta_mb.workers import Inbox, Report
from meta_mb.workers.stage import Appetite

_NEARLY_ONE = 1 - 1e-6


class ModelReplayStage(ReplayStage):
    """Makes no update before there is a model."""

    inputs = (EPISODES, MODEL)
    _model: Params

    def step(self, inbox: Inbox) -> Report:
        self._model = inbox[MODEL]
        return super().step(inbox)

    def _appetite(self) -> Appetite:
        return "idle" if self._model is None else super()._appetite()


class ValueGradientStage(ModelReplayStage):
    """Gives SVG real transitions with their likelihoods, and the model."""

    def _transitions(self, batch: Trajectories) -> Tree:
        rows = super()._transitions(batch)
        if "sample" in batch.extras:
            samples, mean, log_std = (
                batch.extras[name][batch.valid] for name in ("sample", "mean", "log_std")
            )
            logs = (
                -np.square((samples - mean) / np.exp(log_std)) / 2 - log_std - np.log(2 * np.pi) / 2
            )
        else:  # random actions, or given ones, which count as uniformly random too
            actions = np.clip(np.float64(rows["actions"]), -_NEARLY_ONE, _NEARLY_ONE)
            samples, logs = np.arctanh(actions), np.log((1 - actions**2) / 2)
        return rows | {"samples": np.float32(samples), "log_likelihoods": np.float32(logs.sum(-1))}

    def _draw(self, shape: tuple[int, int], rng: np.random.Generator) -> tuple[Any, Any]:
        return None, (self._replay.draw(shape, rng)[1], self._model)


class BranchStage(ModelReplayStage):
    """Before each call of the algorithm, branches short rollouts from real states, as in MBPO.

    Args:
        sampler: Imagines one step. A rollout is several calls, so that none is compiled again.
    """

    def __init__(self, sampler: ModelSampler, algo: Algo, settings: MBPOSettings) -> None:
        super().__init__(algo, settings)
        self._sampler, self._branching = sampler, settings.branching
        self._imagined, self._diverged = Replay(self._branching.capacity), 0

    def state(self) -> Tree:
        imagined = {"buffer": self._imagined.state(), "diverged": self._diverged}
        return super().state() | {"imagined": imagined}

    def restore(self, state: Tree) -> None:
        super().restore(state)
        self._imagined.restore(state["imagined"]["buffer"])
        self._diverged = int(state["imagined"]["diverged"])

    def _counts(self) -> Metrics:
        return super()._counts() | {
            "RolloutLength": self._branching.length_at(self._steps),
            "ImaginedSteps": self._imagined.added,
            "DivergedRollouts": self._diverged,
        }

    def _draw(self, shape: tuple[int, int], rng: np.random.Generator) -> tuple[Any, Any]:
        updates, size = shape
        self._branch(updates * self._branching.rollouts, rng)
        real = round(self._branching.real_share * size) if len(self._imagined) else size
        sizes = (self._replay, real), (self._imagined, size - real)
        parts = [replay.draw((updates, count), rng)[1] for replay, count in sizes if count]
        return None, {
            name: np.concatenate([part[name] for part in parts], 1, dtype=np.float32)
            for name in parts[0]
        }

    def _branch(self, count: int, rng: np.random.Generator) -> None:
        states = rng.choice(self._replay["observations"], (1, count))
        alive, policy = np.ones((1, count), bool), repeat(self._trainee.params, 1)
        for _ in range(self._branching.length_at(self._steps)):
            batch = self._sampler.sample(policy, self._model, states, rng)
            batch = Trajectories.from_tree(to_numpy(batch.to_tree()))
            self._diverged += int(np.sum(alive & diverged(batch)))
            batch = batch._replace(valid=batch.valid & alive[..., None])
            self._imagined.add(self._transitions(batch))
            states, alive = batch.next_observations[:, :, 0], batch.valid[..., 0]
            alive = alive & ~batch.terminated[..., 0]
