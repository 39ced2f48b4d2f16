"""Recurrent PPO over levels, with a teacher and a student."""

from functools import partial

from meta_mb.core import UserError
from meta_mb.core.layout import parts
from meta_mb.methods.curriculum import CURRICULUM_METHOD
from meta_mb.methods.curriculum.config import CurriculumSettings
from meta_mb.methods.curriculum.policy import AdvisedPolicy
from meta_mb.methods.curriculum.stage import CurriculumStage
from meta_mb.policies import Policy
from meta_mb.stages.evaluators import EvaluationProtocol
from meta_mb.trainers.on_policy import PolicyGradientTrainer
from meta_mb.workers import StageFactory


class CurriculumTrainer(PolicyGradientTrainer):
    """Its environment holds the levels: build it with `Environment.of(id, settings)`."""

    method, wrapper = CURRICULUM_METHOD, "Advised.for_policy"
    settings: CurriculumSettings

    def build_policy(self) -> Policy:
        if "advice" not in parts(self.env.spec.layout or {}):
            raise UserError("build a curriculum's environment with Environment.of(id, settings)")
        return AdvisedPolicy(
            self.env.spec, self.settings.policy, self.settings.encoder, self.networks
        )

    def evaluation(self) -> EvaluationProtocol:
        return EvaluationProtocol()

    def learning(self) -> StageFactory:
        return partial(CurriculumStage, self.env, self.processor, self.algo, self.settings)
