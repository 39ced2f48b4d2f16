"""Bases for the methods that fit a dynamics ensemble to real data."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import ClassVar

import numpy as np

from meta_mb.algos.fine_tuning import FineTuning
from meta_mb.core import UserError
from meta_mb.core.settings import (
    EnsembleRunSettings,
    EpisodicSettings,
    ModelBasedSettings,
    ModelGradientSettings,
    ModelReplaySettings,
)
from meta_mb.core.settings.step_limits import SEGMENT_STEPS, has_time_limit
from meta_mb.core.trajectories import Steps
from meta_mb.dynamics import DynamicsModel
from meta_mb.dynamics.ensemble import DynamicsEnsemble
from meta_mb.dynamics.stock import build_model
from meta_mb.samplers.model_sampler import Members, ModelSampler
from meta_mb.samplers.processor import SampleProcessor
from meta_mb.samplers.sampler import Sampler
from meta_mb.stages.collect import EpisodeCollectStage, SegmentCollectStage, steps_in_a_round
from meta_mb.stages.evaluators import EvaluationProtocol
from meta_mb.stages.fit import FitStage
from meta_mb.stages.improve import GradientImproveStage
from meta_mb.trainers.trainer import Trainer
from meta_mb.workers import Stage, StageFactory


class EnsembleTrainer(Trainer):
    """Has the stages `collect` and `fit`."""

    components: ClassVar[tuple[str, ...]] = ("model", "policy", "algo")
    source = "collect"
    fit_stage: ClassVar[type[FitStage]] = FitStage
    settings: EnsembleRunSettings

    @abstractmethod
    def collecting(self) -> Callable[..., Stage]:
        """The source, given its data worker's `number`."""

    def build_model(self) -> DynamicsModel:
        if (
            self.settings.prior
            and ":" in self.settings.model.reward + self.settings.model.terminated
        ):
            raise UserError("a run with a prior learns its reward and termination; name neither")
        return build_model(self.env.spec, self.settings.model, self.networks)

    def stages(self) -> Mapping[str, StageFactory]:
        fit = partial(self.fit_stage, self.model, self.settings)
        return (
            {"fit": fit}
            if self.settings.offline
            else self.each_source(self.collecting()) | {"fit": fit}
        )

    def given_steps(self) -> Steps:
        steps, room = super().given_steps(), self.settings.model.buffer_size
        if self.settings.offline and len(steps["rewards"]) > room:
            raise UserError(f"the data has more steps than model.buffer_size ({room}); raise that")
        return steps

    def notes(self) -> list[str]:
        if not isinstance(self.model, DynamicsEnsemble):
            return []
        given = self.model.rules(self.model.init(np.random.default_rng(0)))
        words = {"reward": "the reward", "terminated": "termination"}
        learned = [word for name, word in words.items() if name not in given]
        unused = [
            f"--model.{name} auto"
            for name in words
            if getattr(self.settings.model, name) == "learned"
            and (rule := getattr(self.env.spec, name))
            and not getattr(rule, "is_estimate", False)
        ]
        hint = f"; {' '.join(unused)} would use the environment's" * bool(unused)
        return [f"The model learns {' and '.join(learned)} from the data{hint}"] if learned else []


class EpisodicTrainer(EnsembleTrainer):
    """Collects rounds of whole episodes."""

    collect_stage: ClassVar[type[EpisodeCollectStage]] = EpisodeCollectStage
    settings: EpisodicSettings

    def collecting(self) -> Callable[..., Stage]:
        return partial(self.collect_stage, Sampler(self.env, self.policy), self.settings)

    def schedule(self, iteration: int) -> Iterator[str]:
        yield from ["collect"] * self.settings.collect.rounds * steps_in_a_round(self.settings)
        yield from self.after_collecting(iteration)

    def after_collecting(self, iteration: int) -> list[str]:
        return ["fit"] * self.settings.model.max_epochs


class ModelBasedTrainer(EpisodicTrainer):
    """Adds the stage `improve`, which trains the policy inside the model."""

    settings: ModelBasedSettings

    @abstractmethod
    def improving(self) -> StageFactory:
        """That stage."""

    def model_sampler(self, members: Members, explores: bool = True) -> ModelSampler:
        real = self.env.spec.horizon if has_time_limit(self.env.spec) else SEGMENT_STEPS
        real = min(real, self.settings.step_limits.rollout or real)
        horizon = self.settings.improve.horizon or real
        return ModelSampler(self.model, self.policy, horizon, members, explores)

    def stages(self) -> Mapping[str, StageFactory]:
        return {**super().stages(), "improve": self.improving()}

    def after_collecting(self, iteration: int) -> list[str]:
        epochs, steps = self.settings.model.max_epochs, self.settings.improve.steps_at(iteration)
        if not self.settings.improve.interleave:
            return ["fit"] * epochs + ["improve"] * steps
        counts = np.diff(np.arange(epochs + 1) * steps // epochs)
        return [name for count in counts for name in ["fit", *["improve"] * count]]


class ModelGradientTrainer(ModelBasedTrainer):
    """Improves the policy by a policy gradient, on rollouts that draw a member at every step."""

    components = ("model", "policy", "processor", "algo")
    settings: ModelGradientSettings

    def build_processor(self) -> SampleProcessor:
        return SampleProcessor(self.settings.advantages)

    def improving(self) -> StageFactory:
        parts = self.model_sampler("per_step"), self.processor, self.algo
        return partial(GradientImproveStage, *parts, self.settings)

    def evaluation(self) -> EvaluationProtocol:
        return EvaluationProtocol("fine-tuning", fine_tuning=FineTuning(self.algo, self.processor))


class ModelReplayTrainer(EnsembleTrainer):
    """Acts, fits the model and learns from replay in turn."""

    settings: ModelReplaySettings

    @abstractmethod
    def learning(self) -> StageFactory:
        """The stage that makes the updates."""

    def collecting(self) -> Callable[..., Stage]:
        return partial(SegmentCollectStage, self.env, self.policy, self.settings)

    def stages(self) -> Mapping[str, StageFactory]:
        return {**super().stages(), "learn": self.learning()}

    def schedule(self, iteration: int) -> Iterable[str]:
        fits = ["fit"] * self.settings.model.max_epochs
        return ["collect", *fits, "learn"] * self.settings.sampling.rounds
