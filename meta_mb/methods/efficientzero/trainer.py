"""EfficientZero V2 (Wang et al. 2024), and MuZero (Schrittwieser et al. 2020)."""

from typing import ClassVar

from meta_mb.algos import Algo
from meta_mb.methods.efficientzero import EFFICIENTZERO_METHOD, MUZERO_METHOD
from meta_mb.methods.efficientzero.algo import EfficientZero
from meta_mb.methods.efficientzero.config import EfficientZeroSettings
from meta_mb.methods.efficientzero.policy import EfficientZeroPolicy
from meta_mb.policies import Policy
from meta_mb.trainers.off_policy import SequenceTrainer


class EfficientZeroTrainer(SequenceTrainer):
    method = EFFICIENTZERO_METHOD
    algo_class: ClassVar[type[EfficientZero]] = EfficientZero
    settings: EfficientZeroSettings
    policy: EfficientZeroPolicy

    def build_policy(self) -> Policy:
        sections = self.settings.policy, self.settings.search, self.settings.algo.discount
        return EfficientZeroPolicy(self.env.spec, *sections, self.networks)

    def build_algo(self) -> Algo:
        return self.algo_class(self.policy, self.settings.algo)


class MuZeroTrainer(EfficientZeroTrainer):
    """It differs in its settings: the search, and the consistency loss's weight of 0."""

    method = MUZERO_METHOD
