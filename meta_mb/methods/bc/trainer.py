"""Behaviour cloning (Pomerleau 1989): maximum likelihood of the data's actions."""

import dataclasses
from functools import partial

import numpy as np

from meta_mb.algos import Algo
from meta_mb.algos.behavior_cloning import BehaviorCloning
from meta_mb.core import Trajectories, Tree
from meta_mb.core.settings import PassSettings
from meta_mb.methods.bc import BC_METHOD
from meta_mb.methods.bc.config import BCSettings
from meta_mb.stages.off_policy import ReplayStage
from meta_mb.trainers.offline import OfflineTrainer
from meta_mb.workers import StageFactory


class CloningStage(ReplayStage):
    """Hands all of a call's minibatches to the algorithm as one batch, for one pass."""

    def __init__(self, algo: BehaviorCloning, settings: BCSettings) -> None:
        super().__init__(algo, settings)
        self._samples = algo.samples

    def _transitions(self, batch: Trajectories) -> Tree:
        rows = super()._transitions(batch)
        return rows | {"actions": self._samples(batch.actions[batch.valid])}

    def _for_algo(self, minibatches: Tree) -> Trajectories:
        obs, samples = (minibatches[x][None] for x in ("observations", "actions"))
        valid = np.ones(obs.shape[:-1], bool)
        return Trajectories(obs, samples, valid, valid, valid, valid, valid, {"sample": samples})


class BCTrainer(OfflineTrainer):
    method, can_do_without_rewards = BC_METHOD, True
    settings: BCSettings
    algo: BehaviorCloning

    def build_algo(self) -> Algo:
        adam, size = dataclasses.asdict(self.settings.algo), self.settings.replay.minibatch_size
        del adam["discount"]
        adam["schedule_steps"] *= size  # the algorithm counts the steps that it has seen
        return BehaviorCloning(self.policy, PassSettings(**adam, minibatch_size=size))

    def learning(self) -> StageFactory:
        return partial(CloningStage, self.algo, self.settings)
