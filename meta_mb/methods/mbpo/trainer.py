"""MBPO (Janner et al. 2019): SAC on short rollouts that branch from real states."""

from functools import partial
from typing import Any

import numpy as np

from meta_mb.algos import Algo
from meta_mb.algos.sac import SAC
from meta_mb.buffers.replay import ReplayBuffer
from meta_mb.core import Metrics, Trajectories, Tree
from meta_mb.core.arrays import repeat, to_numpy
from meta_mb.methods.mbpo import MBPO_METHOD
from meta_mb.methods.mbpo.config import MBPOSettings, MOPOSettings
from meta_mb.samplers.model_sampler import ModelSampler, diverged
from meta_mb.stages.off_policy import ModelReplayStage
from meta_mb.trainers.model_based import ModelReplayTrainer
from meta_mb.workers import StageFactory


class BranchStage(ModelReplayStage):
    """Before each call of the algorithm, branches short rollouts from real states.

    Args:
        sampler: Imagines one step. A rollout is several calls, so that none is compiled again.
    """

    def __init__(
        self, sampler: ModelSampler, algo: Algo, settings: MBPOSettings | MOPOSettings
    ) -> None:
        super().__init__(algo, settings)
        self._sampler, self._branching = sampler, settings.branching
        self._imagined, self._diverged = ReplayBuffer(self._branching.capacity), 0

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

    def _as_learned(self, batch: Trajectories, rng: np.random.Generator) -> Trajectories:
        """An imagined step, with the rewards to learn from."""
        return batch

    def _branch(self, count: int, rng: np.random.Generator) -> None:
        states = rng.choice(self._replay["observations"], (1, count))
        alive, policy = np.ones((1, count), bool), repeat(self.train_state.params, 1)
        for _ in range(self._branching.length_at(self._steps)):
            batch = self._sampler.sample(policy, self._model, states, rng)
            batch = Trajectories.from_tree(to_numpy(batch.to_tree()))
            self._diverged += int(np.sum(alive & diverged(batch)))
            batch = batch._replace(valid=batch.valid & alive[..., None])
            self._imagined.add(self._transitions(self._as_learned(batch, rng)))
            states, alive = batch.next_observations[:, :, 0], batch.valid[..., 0]
            alive = alive & ~batch.terminated[..., 0]


class MBPOTrainer(ModelReplayTrainer):
    method = MBPO_METHOD
    settings: MBPOSettings

    def build_algo(self) -> Algo:
        return SAC(self.policy, self.settings.algo, self.networks)

    def learning(self) -> StageFactory:
        sampler = ModelSampler(self.model, self.policy, 1, "per_step")
        return partial(BranchStage, sampler, self.algo, self.settings)
