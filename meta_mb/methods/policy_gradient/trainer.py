"""The on-policy methods differ only in their update and their settings."""

from meta_mb.algos import Algo
from meta_mb.algos.ppo import VPG
from meta_mb.algos.trpo import TRPO
from meta_mb.methods.policy_gradient import A2C_METHOD, PPO_METHOD, TRPO_METHOD, VPG_METHOD
from meta_mb.methods.policy_gradient.config import TRPORunSettings
from meta_mb.trainers.on_policy import PolicyGradientTrainer


class PPOTrainer(PolicyGradientTrainer):
    method = PPO_METHOD


class VPGTrainer(PolicyGradientTrainer):
    method, algo_class = VPG_METHOD, VPG


class A2CTrainer(VPGTrainer):
    """It differs in its settings: short segments, n-step returns and RMSProp."""

    method = A2C_METHOD


class TRPOTrainer(PolicyGradientTrainer):
    method = TRPO_METHOD
    settings: TRPORunSettings

    def build_algo(self) -> Algo:
        return TRPO(self.policy, self.settings.algo)
