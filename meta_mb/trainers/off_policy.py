"""The base for the methods that learn from replay."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import ClassVar

from meta_mb.algos.sequences import SequenceAlgo
from meta_mb.core.settings import LatentRunSettings, SegmentRunSettings
from meta_mb.stages.collect import SequenceCollectStage
from meta_mb.stages.sequences import SequenceStage
from meta_mb.trainers.trainer import Trainer
from meta_mb.workers import Stage, StageFactory


class ReplayTrainer(Trainer):
    """Acts and learns from replay in turn."""

    components: ClassVar[tuple[str, ...]] = ("policy", "algo")
    source = "collect"
    settings: SegmentRunSettings

    @abstractmethod
    def collecting(self) -> Callable[..., Stage]:
        """The source, given its data worker's `number`."""

    @abstractmethod
    def learning(self) -> StageFactory:
        """The stage that makes the updates."""

    def stages(self) -> Mapping[str, StageFactory]:
        return self.each_source(self.collecting()) | {"learn": self.learning()}

    def schedule(self, iteration: int) -> Iterable[str]:
        return ["collect", "learn"] * self.settings.sampling.rounds


class SequenceTrainer(ReplayTrainer):
    """Learns a latent model and a policy from replayed sequences."""

    settings: LatentRunSettings
    algo: SequenceAlgo

    def collecting(self) -> Callable[..., Stage]:
        return partial(SequenceCollectStage, self.env, self.policy, self.settings)

    def learning(self) -> StageFactory:
        return partial(SequenceStage, self.algo, self.settings)
