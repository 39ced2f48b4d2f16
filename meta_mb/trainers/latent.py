"""Methods that learn a model in a latent space, from replayed sequences."""

from meta_mb.algos import Dreamer, EfficientZero
from meta_mb.planners import ZeroPolicy
from meta_mb.policies import DreamerPolicy, Policy
from meta_mb.stages import SelfPlayStage, SequenceStage
from meta_mb.trainers.model_free import ReplayTrainer


class EfficientZeroTrainer(ReplayTrainer):
    method, algo_class = "efficientzero", EfficientZero
    act_stage, learn_stage = SelfPlayStage, SequenceStage

    def build_policy(self) -> Policy:
        settings = self.settings
        return ZeroPolicy(self.env.spec, settings.policy, settings.search, settings.algo.discount)


class DreamerTrainer(ReplayTrainer):
    method, algo_class = "dreamer", Dreamer
    act_stage, learn_stage = SelfPlayStage, SequenceStage

    def build_policy(self) -> Policy:
        return DreamerPolicy(self.env.spec, self.settings.policy)
