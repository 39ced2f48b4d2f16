"""DreamerV3 (Hafner et al. 2023)."""

import warnings
from typing import ClassVar

from meta_mb.algos import Algo
from meta_mb.methods.dreamer import DREAMER_METHOD
from meta_mb.methods.dreamer.algo import Dreamer
from meta_mb.methods.dreamer.config import DreamerSettings
from meta_mb.methods.dreamer.policy import DreamerPolicy
from meta_mb.policies import Policy
from meta_mb.trainers.off_policy import SequenceTrainer

_IMAGE_SIZED = 1000  # more numbers than any robot has


class DreamerTrainer(SequenceTrainer):
    method = DREAMER_METHOD
    algo_class: ClassVar[type[Dreamer]] = Dreamer
    settings: DreamerSettings
    policy: DreamerPolicy

    def build_policy(self) -> Policy:
        policy = DreamerPolicy(self.env.spec, self.settings.policy, self.networks)
        if (count := len(policy.encoder.vector_places)) >= _IMAGE_SIZED:
            warnings.warn(
                f"{count} of the observation's numbers are read as a plain vector. Only one part "
                "can be an image: the first array with a height and a width",
                stacklevel=1,
            )
        return policy

    def build_algo(self) -> Algo:
        return self.algo_class(self.policy, self.settings.algo)
