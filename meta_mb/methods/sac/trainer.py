"""Soft actor-critic (Haarnoja et al. 2018), distributed as Ape-X (Horgan et al. 2018)."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from meta_mb.algos import Algo
from meta_mb.algos.sac import SAC
from meta_mb.core import UserError
from meta_mb.methods.sac import SAC_METHOD
from meta_mb.methods.sac.config import SACRunSettings
from meta_mb.methods.sac.discrete import DiscreteSAC
from meta_mb.methods.sac.priorities import td_errors
from meta_mb.methods.sac.xqc import XQC
from meta_mb.stages.collect import SegmentCollectStage
from meta_mb.stages.off_policy import ReplayStage
from meta_mb.trainers.off_policy import ReplayTrainer
from meta_mb.workers import Stage, StageFactory


class SACTrainer(ReplayTrainer):
    method = SAC_METHOD
    algo_class: ClassVar[type[SAC]] = SAC
    settings: SACRunSettings

    def build_algo(self) -> Algo:
        spec = self.policy.spec
        if self.settings.algo.critic == "mlp":
            kind = DiscreteSAC if spec.discrete and self.algo_class is SAC else self.algo_class
            return kind(self.policy, self.settings.algo, self.networks)
        if spec.discrete or self.policy.images:
            raise UserError("algo.critic xqc takes neither discrete actions nor images")
        if self.algo_class is not SAC:
            raise UserError(
                f"algo.critic xqc would replace {self.algo_class.__name__}. Leave it at mlp, and "
                "derive that class from meta_mb.methods.sac.xqc.XQC to use its critics"
            )
        return XQC(self.policy, self.settings.algo, self.networks)

    def collecting(self) -> Callable[..., Stage]:
        settings, errors = self.settings, None
        is_prioritised = settings.is_async and settings.replay.priority_power
        if is_prioritised and isinstance(self.algo, SAC) and self.algo.encoder is None:
            errors = partial(td_errors, self.policy, self.algo.critics, settings)
        return partial(SegmentCollectStage, self.env, self.policy, settings, errors=errors)

    def learning(self) -> StageFactory:
        return partial(ReplayStage, self.algo, self.settings)
