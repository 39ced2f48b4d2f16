"""Bases for the methods that learn only from the steps of their current policy."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import ClassVar

from meta_mb.algos import Algo
from meta_mb.algos.actor_critic import with_critic
from meta_mb.algos.fine_tuning import FineTuning
from meta_mb.algos.ppo import PPO
from meta_mb.baselines.linear import LinearBaseline
from meta_mb.baselines.neural import NeuralBaseline
from meta_mb.core.settings import AdvantageSettings, PolicyGradientSettings, ValueSettings
from meta_mb.samplers.processor import SampleProcessor
from meta_mb.stages.evaluators import EvaluationProtocol
from meta_mb.stages.on_policy import PolicyGradientStage
from meta_mb.trainers.trainer import Trainer
from meta_mb.workers import StageFactory


class OnPolicyTrainer(Trainer):
    """One stage, `learn`, samples and updates."""

    components: ClassVar[tuple[str, ...]] = ("policy", "processor", "algo")

    @abstractmethod
    def learning(self) -> StageFactory:
        """That stage."""

    def stages(self) -> Mapping[str, StageFactory]:
        return {"learn": self.learning()}

    def schedule(self, iteration: int) -> Iterable[str]:
        return ["learn"]


class PolicyGradientTrainer(OnPolicyTrainer):
    """An update that takes the policy, the section `algo` and any value head; by default PPO."""

    algo_class: ClassVar[Callable[..., Algo]] = PPO
    settings: PolicyGradientSettings

    def build_processor(self) -> SampleProcessor:
        return processor_with_baseline(self, self.settings.advantages, self.settings.value)

    def build_algo(self) -> Algo:
        return type(self).algo_class(self.policy, self.settings.algo, value_head(self.processor))

    def learning(self) -> StageFactory:
        return partial(PolicyGradientStage, self.env, self.processor, self.algo, self.settings)

    def schedule(self, iteration: int) -> Iterable[str]:
        return ["learn"] * self.settings.sampling.rounds

    def evaluation(self) -> EvaluationProtocol:
        tuning = FineTuning(with_critic(self.algo, self.processor.baseline), self.processor)
        return EvaluationProtocol("fine-tuning", fine_tuning=tuning)


def processor_with_baseline(
    trainer: Trainer, advantages: AdvantageSettings, value: ValueSettings
) -> SampleProcessor:
    if value.kind == "linear":
        return SampleProcessor(advantages, LinearBaseline())
    return SampleProcessor(advantages, NeuralBaseline(trainer.policy, value, trainer.networks))


def value_head(processor: SampleProcessor) -> NeuralBaseline | None:
    """The processor's baseline, if it is a head on the policy."""
    baseline = processor.baseline
    return baseline if isinstance(baseline, NeuralBaseline) and baseline.is_head else None
