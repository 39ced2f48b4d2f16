"""Methods that learn to adapt to the tasks of a family."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np

from meta_mb.algos import PPO, Algo
from meta_mb.core import Params, UserError
from meta_mb.core.settings import RunSettings
from meta_mb.environments import Environment, Trials
from meta_mb.meta_algos import EMAML, TRPOMAML, VPGMAML, Adaptation, MetaAlgo, ProMP
from meta_mb.policies import Policy
from meta_mb.samplers import SampleProcessor, Sampler
from meta_mb.stages import GradientTest, MAMLStage, MemoryTest, MetaTest, OnPolicyStage, RL2Stage
from meta_mb.trainers.trainer import Trainer
from meta_mb.workers import StageFactory


class MetaTrainer(Trainer):
    """One stage, which samples tasks and learns. Components are passed as to any trainer."""

    stage: ClassVar[type[OnPolicyStage]]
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
        self.family = env.family()
        super().__init__(env, settings, policy, processor=processor, algo=algo)
        self.processor = processor or SampleProcessor(self.settings.advantages)
        self.algo = algo or self.build_algo()

    @abstractmethod
    def build_algo(self) -> Algo:
        """The update of `self.policy`, if the user passed none."""

    @abstractmethod
    def meta_test(self) -> tuple[MetaTest, int]:
        """How the policy adapts, and how many steps it was trained for."""

    def stages(self) -> Mapping[str, StageFactory]:
        sampler = Sampler(self.sampled_env(), self.policy)
        return {
            "learn": partial(
                self.stage, self.family, sampler, self.processor, self.algo, self.settings
            )
        }

    def schedule(self, iteration: int) -> Iterator[str]:
        yield "learn"

    def final_score(self, params: Params, episodes: int, rng: np.random.Generator) -> str:
        test, steps = self.meta_test()
        returns = test.run(
            params, self.family.sample(episodes, rng, test=True), steps, 1, rng
        ).returns
        return (
            f"{returns[-1].mean():.1f} after adapting, {returns[0].mean():.1f} before "
            f"(means of a deterministic episode on each of {episodes} new tasks)"
        )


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

    def meta_test(self) -> tuple[MetaTest, int]:
        adaptation = self.algo.adaptation
        return GradientTest(self.env, adaptation, self.processor), adaptation.settings.steps


class ProMPTrainer(MAMLTrainer):
    method, algo_class = "promp", ProMP


class EMAMLTrainer(MAMLTrainer):
    method, algo_class = "emaml", EMAML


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

    def build_algo(self) -> Algo:
        if not self.policy.recurrent:
            raise UserError("rl2 needs a policy with memory; set policy.cell to lstm or gru")
        return PPO(self.policy, self.settings.algo)

    def meta_test(self) -> tuple[MetaTest, int]:
        return MemoryTest(self.env, self.policy), self.settings.trials.episodes - 1
