"""MB-MPO (Clavera et al. 2018): MAML in which each member of the ensemble is a task."""

from functools import partial

import numpy as np

from meta_mb.algos import Algo
from meta_mb.core import Params, Trajectories
from meta_mb.meta_algos import Adaptation, MetaAlgo
from meta_mb.meta_algos.trpo_maml import TRPOMAML
from meta_mb.methods.mbmpo import MBMPO_METHOD
from meta_mb.methods.mbmpo.collect import ADAPTED, MetaCollectStage
from meta_mb.methods.mbmpo.config import MBMPOSettings
from meta_mb.stages.channels import POLICY
from meta_mb.stages.evaluators import EvaluationProtocol
from meta_mb.stages.improve import GradientImproveStage, Imagine, Imagined
from meta_mb.trainers.model_based import ModelGradientTrainer
from meta_mb.workers import StageFactory


class MetaImproveStage(GradientImproveStage):
    """A step is a meta-step: imagine, adapt to each task's member, imagine again, update."""

    outputs = (POLICY, ADAPTED)
    _algo: MetaAlgo

    def _gather(self, params: Params, imagine: Imagine, rng: np.random.Generator) -> Imagined:
        adaptation = self._algo.adaptation

        def sample(each: Params, step: int) -> Trajectories:
            return self._processed(imagine, each, adaptation.rollouts(step, self._rollouts), rng)

        batches, adapted = adaptation.run(params, self._tasks, sample)
        policies = {"before": params, "after": adapted, "steps": adaptation.settings.steps}
        return batches, batches[-1], {ADAPTED: policies}


class MBMPOTrainer(ModelGradientTrainer):
    method, collect_stage = MBMPO_METHOD, MetaCollectStage
    settings: MBMPOSettings

    def build_algo(self) -> Algo:
        return TRPOMAML(Adaptation(self.policy, self.settings.adaptation), self.settings.algo)

    def improving(self) -> StageFactory:
        parts = self.model_sampler("per_task"), self.processor, self.algo
        return partial(MetaImproveStage, *parts, self.settings)

    def evaluation(self) -> EvaluationProtocol:
        """The policy is scored as it is. It adapts to the real environment only on request."""
        return EvaluationProtocol("gradient")
