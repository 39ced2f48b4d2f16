"""Methods that learn to adapt to the tasks of a family."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, ClassVar

from meta_mb.algos import PPO, Algo
from meta_mb.core import UserError
from meta_mb.core.settings import RunSettings
from meta_mb.environments import Environment, Trials
from meta_mb.meta_algos import EMAML, TRPOMAML, VPGMAML, Adaptation, MetaAlgo, ProMP
from meta_mb.policies import Policy
from meta_mb.samplers import SampleProcessor
from meta_mb.stages import GradientTest, MAMLStage, MemoryTest, OnPolicyStage, RL2Stage
from meta_mb.trainers.actor_critic import build_processor, value_head, with_critic
from meta_mb.trainers.trainer import Test, Trainer
from meta_mb.workers import StageFactory


class MetaTrainer(Trainer):
    """One stage, which samples tasks and learns. Components are passed as to any trainer."""

    stage: ClassVar[Callable[..., OnPolicyStage]]
    settings: Any

    def __init__(
        self,
        env: Environment,
        settings: RunSettings | None = None,
        *,
        policy: Policy | None = None,
        processor: SampleProcessor | None = None,
        algo: Algo | None = None,
    ) -> None:
        env.family()
        super().__init__(env, settings, policy, processor=processor, algo=algo)
        self.processor = processor or self.build_processor()
        self.algo = with_critic(algo or self.build_algo(), self.processor)

    def build_processor(self) -> SampleProcessor:
        """The processor, if the user passed none."""
        return SampleProcessor(self.settings.advantages)

    @abstractmethod
    def build_algo(self) -> Algo:
        """The update of `self.policy`, if the user passed none."""

    def stages(self) -> Mapping[str, StageFactory]:
        return {"learn": partial(self.stage, self.env, self.processor, self.algo, self.settings)}

    def schedule(self, iteration: int) -> Iterator[str]:
        yield "learn"


class MAMLTrainer(MetaTrainer):
    """MAML with a TRPO outer step. A subclass names another `MetaAlgo`."""

    method = "maml"
    stage = MAMLStage
    algo_class: ClassVar[type[MetaAlgo]] = TRPOMAML
    algo: MetaAlgo

    def build_algo(self) -> Algo:
        return self.algo_class(
            Adaptation(self.policy, self.settings.adaptation), self.settings.algo
        )

    def test(self) -> Test:
        adaptation = self.algo.adaptation
        test = partial(GradientTest, adaptation=adaptation, processor=self.processor)
        return test, adaptation.settings.steps


class ProMPTrainer(MAMLTrainer):
    method, algo_class = "promp", ProMP


class EMAMLTrainer(MAMLTrainer):
    method, algo_class = "emaml", EMAML

    def build_algo(self) -> Algo:
        if self.settings.tasks.count < 2:
            raise UserError("emaml compares tasks, so tasks.count must be at least 2")
        return super().build_algo()


class VPGMAMLTrainer(MAMLTrainer):
    method, algo_class = "vpg-maml", VPGMAML


class DiCEMAMLTrainer(VPGMAMLTrainer):
    """It differs in its settings, which name the inner estimator."""

    method = "dice-maml"


class RL2Trainer(MetaTrainer):
    """RL² (Duan et al. 2016): PPO on a recurrent policy, over trials of several episodes."""

    method = "rl2"
    stage = RL2Stage

    def sampled_env(self) -> Trials:
        return Trials(self.env, self.settings.trials.episodes)

    def build_processor(self) -> SampleProcessor:
        return build_processor(self.policy, self.settings)

    def build_algo(self) -> Algo:
        if not self.policy.recurrent:
            raise UserError("rl2 needs a policy with memory; set policy.cell to lstm or gru")
        return PPO(self.policy, self.settings.algo, value_head(self.processor))

    def test(self) -> Test:
        return partial(MemoryTest, policy=self.policy), self.settings.trials.episodes - 1
