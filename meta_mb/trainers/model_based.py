"""Methods that collect real data, fit an ensemble, and improve a policy inside it."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from typing import ClassVar

from meta_mb.algos import ARS, PPO, TRPO, Algo
from meta_mb.core.settings import ModelBasedSettings
from meta_mb.dynamics import DynamicsModel
from meta_mb.environments import Environment
from meta_mb.meta_algos import TRPOMAML, Adaptation, MetaAlgo
from meta_mb.policies import Policy
from meta_mb.samplers import ModelSampler, SampleProcessor, Sampler
from meta_mb.samplers.model_sampler import Members
from meta_mb.stages import (
    CollectStage,
    GradientImproveStage,
    MetaCollectStage,
    MetaImproveStage,
    SearchImproveStage,
)
from meta_mb.stages.collect import steps_in_a_round
from meta_mb.trainers.ensemble import EnsembleTrainer
from meta_mb.workers import StageFactory


class ModelBasedTrainer(EnsembleTrainer):
    """Composes the stages collect, fit and improve. A subclass chooses the algorithm."""

    members: ClassVar[Members] = "per_step"
    explores: ClassVar[bool] = True
    collect_stage: ClassVar[type[CollectStage]] = CollectStage

    def __init__(
        self,
        env: Environment,
        settings: ModelBasedSettings | None = None,
        *,
        policy: Policy | None = None,
        model: DynamicsModel | None = None,
        processor: SampleProcessor | None = None,
        algo: Algo | None = None,
    ) -> None:
        super().__init__(env, settings, policy, model, processor=processor, algo=algo)
        self._processor, self.algo = processor, algo or self.build_algo()
        horizon = self.settings.improve.horizon or env.spec.horizon
        self.model_sampler = ModelSampler(
            self.model, self.policy, horizon, self.members, self.explores
        )

    @cached_property
    def processor(self) -> SampleProcessor:
        return self._processor or SampleProcessor(self.settings.advantages)

    @abstractmethod
    def build_algo(self) -> Algo:
        """The update of `self.policy`, if the user passed none."""

    def improving(self) -> StageFactory:
        parts = self.model_sampler, self.processor, self.algo, self.settings
        return partial(
            MetaImproveStage if isinstance(self.algo, MetaAlgo) else GradientImproveStage, *parts
        )

    def stages(self) -> Mapping[str, StageFactory]:
        collect = partial(self.collect_stage, Sampler(self.env, self.policy), self.settings)
        return self.each_source(collect) | {"fit": self.fitting(), "improve": self.improving()}

    def schedule(self, iteration: int) -> Iterator[str]:
        epochs, steps = self.settings.model.max_epochs, self.settings.improve.steps_at(iteration)
        yield from ["collect"] * self.settings.collect.rounds * steps_in_a_round(self.settings)
        if not self.settings.improve.interleave:
            yield from ["fit"] * epochs + ["improve"] * steps
            return
        for epoch in range(epochs):
            yield "fit"
            yield from ["improve"] * ((epoch + 1) * steps // epochs - epoch * steps // epochs)


class METRPOTrainer(ModelBasedTrainer):
    """ME-TRPO (Kurutach et al. 2018): TRPO on rollouts that draw a member at every step."""

    method = "metrpo"

    def build_algo(self) -> Algo:
        return TRPO(self.policy, self.settings.algo)


class MEPPOTrainer(ModelBasedTrainer):
    """ME-PPO: as ME-TRPO, with PPO's update."""

    method = "meppo"

    def build_algo(self) -> Algo:
        return PPO(self.policy, self.settings.algo)


class MBMPOTrainer(ModelBasedTrainer):
    """MB-MPO (Clavera et al. 2018): MAML in which each member of the ensemble is a task."""

    method = "mbmpo"
    members = "per_task"
    collect_stage = MetaCollectStage

    def build_algo(self) -> Algo:
        return TRPOMAML(Adaptation(self.policy, self.settings.adaptation), self.settings.algo)


class MBARSTrainer(ModelBasedTrainer):
    """Augmented random search inside the ensemble. Only real episodes explore with noise."""

    method, members, explores = "mb-ars", "per_row", False

    def build_algo(self) -> Algo:
        return ARS(self.policy, self.settings.algo)

    def improving(self) -> StageFactory:
        return partial(SearchImproveStage, self.model_sampler, self.algo, self.settings)
