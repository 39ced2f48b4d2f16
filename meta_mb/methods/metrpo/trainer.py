"""ME-TRPO (Kurutach et al. 2018), and the same with the update of PPO."""

from meta_mb.algos import Algo
from meta_mb.algos.ppo import PPO
from meta_mb.algos.trpo import TRPO
from meta_mb.methods.metrpo import MEPPO_METHOD, METRPO_METHOD
from meta_mb.methods.metrpo.config import MEPPOSettings, METRPOSettings
from meta_mb.trainers.model_based import ModelGradientTrainer


class METRPOTrainer(ModelGradientTrainer):
    method = METRPO_METHOD
    settings: METRPOSettings

    def build_algo(self) -> Algo:
        return TRPO(self.policy, self.settings.algo)


class MEPPOTrainer(ModelGradientTrainer):
    method = MEPPO_METHOD
    settings: MEPPOSettings

    def build_algo(self) -> Algo:
        return PPO(self.policy, self.settings.algo)
