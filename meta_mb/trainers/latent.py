"""Methods that learn a model in a latent space, from replayed sequences."""

import warnings

from meta_mb.algos import Dreamer, EfficientZero
from meta_mb.planners import EfficientZeroPolicy
from meta_mb.policies import DreamerPolicy, Policy
from meta_mb.stages import LatentActStage, SequenceStage
from meta_mb.trainers.model_free import ReplayTrainer

_PICTURE_SIZED = 1000  # more numbers than any robot has


class EfficientZeroTrainer(ReplayTrainer):
    method, algo_class = "efficientzero", EfficientZero
    act_stage, learn_stage = LatentActStage, SequenceStage

    def build_policy(self) -> Policy:
        settings = self.settings
        return EfficientZeroPolicy(
            self.env.spec, settings.policy, settings.search, settings.algo.discount
        )


class DreamerTrainer(ReplayTrainer):
    method, algo_class = "dreamer", Dreamer
    act_stage, learn_stage = LatentActStage, SequenceStage

    def build_policy(self) -> Policy:
        policy = DreamerPolicy(self.env.spec, self.settings.policy)
        if (count := policy.senses.vector_size) >= _PICTURE_SIZED:
            warnings.warn(
                f"{count} of the observation's numbers are read as a plain vector. Only one part "
                "can be an image: the first Box(0, 255, (height, width, channels), np.uint8), "
                "alone or directly in a Dict or Tuple",
                stacklevel=1,
            )
        return policy
