"""Augmented random search inside the ensemble."""

from functools import partial

import numpy as np

from meta_mb.algos import Algo
from meta_mb.algos.random_search import ARS, Perturbations, RandomSearch
from meta_mb.core import Params, Trajectories
from meta_mb.core.arrays import leading_size
from meta_mb.methods.mb_ars import MB_ARS_METHOD
from meta_mb.methods.mb_ars.config import MBARSSettings, SearchImproveSettings
from meta_mb.samplers.model_sampler import diverged
from meta_mb.stages.improve import Imagine, Imagined, ImproveStage
from meta_mb.trainers.model_based import ModelBasedTrainer
from meta_mb.workers import StageFactory


class SearchImproveStage(ImproveStage):
    """Every perturbed policy runs from the same starts, in every member, with the same noise."""

    alike = True
    _algo: RandomSearch
    _settings: SearchImproveSettings

    def _gather(self, params: Params, imagine: Imagine, rng: np.random.Generator) -> Imagined:
        (directions, policies), model = self._algo.propose(params, rng), self._run.model
        members, count = min(model.members, model.elites or model.members), leading_size(policies)
        starts = self._starts.draw(1, self._algo.settings.episodes, rng)
        batch = imagine(policies, np.tile(starts, (count, members, 1)))
        scores = penalized_returns(batch, members, self._settings.disagreement_weight)
        lengths = np.sum(batch.valid, axis=-1).mean(axis=-1)
        tried = Perturbations(directions, scores.reshape(2, -1), lengths.reshape(2, -1))
        return tried, batch._replace(extras={}), {}


def penalized_returns(batch: Trajectories, members: int, weight: float) -> np.ndarray:
    """Each task's Σₜ (mean − weight · std) of the members' rewards, averaged over starts.

    A rollout that was cut earns the batch's worst reward from then on, so that cuts never pay.
    """
    rewards, valid = np.asarray(batch.rewards), np.asarray(batch.valid)
    rewards = np.where(diverged(batch)[..., None] & ~valid, rewards.min(), rewards)
    rewards = rewards.reshape(len(rewards), members, -1, rewards.shape[-1])
    return (rewards.mean(axis=1) - weight * rewards.std(axis=1)).sum(axis=-1).mean(axis=-1)


class MBARSTrainer(ModelBasedTrainer):
    """Only real episodes explore with noise."""

    method = MB_ARS_METHOD
    settings: MBARSSettings

    def build_algo(self) -> Algo:
        return ARS(self.policy, self.settings.algo)

    def improving(self) -> StageFactory:
        sampler = self.model_sampler("per_row", explores=False)
        return partial(SearchImproveStage, sampler, self.algo, self.settings)
