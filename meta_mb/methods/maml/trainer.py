"""MAML (Finn et al. 2017) and its variants, on the tasks of a family."""

from functools import partial
from typing import ClassVar

import numpy as np

from meta_mb.algos import Algo
from meta_mb.algos.ppo import VPG
from meta_mb.core import Params, Trajectories, UserError
from meta_mb.environments.environment import Environment
from meta_mb.environments.shortened import shortened
from meta_mb.meta_algos import Adaptation, MetaAlgo
from meta_mb.meta_algos.trpo_maml import TRPOMAML
from meta_mb.methods.maml import (
    DICE_MAML_METHOD,
    EMAML_METHOD,
    MAML_METHOD,
    PROMP_METHOD,
    VPG_MAML_METHOD,
)
from meta_mb.methods.maml.config import GradientMetaSettings
from meta_mb.methods.maml.emaml import EMAML
from meta_mb.methods.maml.promp import ProMP
from meta_mb.samplers.processor import SampleProcessor
from meta_mb.samplers.sampler import Sampler
from meta_mb.samplers.streams import Experience
from meta_mb.stages.evaluators import EvaluationProtocol
from meta_mb.stages.on_policy import OnPolicyBatch, OnPolicyStage
from meta_mb.stages.summaries import adaptation_samples
from meta_mb.trainers.on_policy import OnPolicyTrainer
from meta_mb.workers import StageFactory


class MAMLStage(OnPolicyStage):
    """Samples each task, adapts to it, and samples it again."""

    def __init__(
        self,
        env: Environment,
        processor: SampleProcessor,
        algo: MetaAlgo,
        settings: GradientMetaSettings,
    ) -> None:
        super().__init__(algo, settings)
        self._family = env.family()
        self._sampler = Sampler(shortened(env, settings.step_limits.rollout), algo.policy)
        self._processor = processor
        self._adaptation = algo.adaptation
        self._settings = settings.tasks

    def gather(self, rng: np.random.Generator) -> OnPolicyBatch:
        tasks, batches = self._family.sample(self._settings.count, rng), []

        def sample(each: Params, step: int) -> Trajectories:
            episodes = self._adaptation.rollouts(step, self._settings.episodes)
            batches.append(self._sampler.sample(each, tasks, episodes, rng))
            return self._processor.process(batches[-1])

        data = self._adaptation.run(self.train_state.params, len(tasks), sample).batches
        rounds = list(map(Experience.of_episodes, batches))
        samples = adaptation_samples([x.returns for x in rounds], rounds[-1].lengths, batches[-1])
        return OnPolicyBatch(data, batches, samples)


class VPGMAML(MetaAlgo, VPG):
    """One Adam step along the meta-gradient."""


class MAMLTrainer(OnPolicyTrainer):
    """MAML with a TRPO outer step. A subclass names another `MetaAlgo`."""

    method = MAML_METHOD
    algo_class: ClassVar[type[MetaAlgo]] = TRPOMAML
    settings: GradientMetaSettings
    algo: MetaAlgo

    def build_processor(self) -> SampleProcessor:
        return SampleProcessor(self.settings.advantages)

    def build_algo(self) -> Algo:
        adaptation = Adaptation(self.policy, self.settings.adaptation)
        return self.algo_class(adaptation, self.settings.algo)

    def learning(self) -> StageFactory:
        self.env.family()
        return partial(MAMLStage, self.env, self.processor, self.algo, self.settings)

    def evaluation(self) -> EvaluationProtocol:
        adaptation = self.algo.adaptation
        return EvaluationProtocol("gradient", adaptation.settings.steps, adaptation, self.processor)


class ProMPTrainer(MAMLTrainer):
    method, algo_class = PROMP_METHOD, ProMP


class EMAMLTrainer(MAMLTrainer):
    method, algo_class = EMAML_METHOD, EMAML

    def build_algo(self) -> Algo:
        if self.settings.tasks.count < 2:
            raise UserError("emaml compares tasks, so tasks.count must be at least 2")
        return super().build_algo()


class VPGMAMLTrainer(MAMLTrainer):
    method, algo_class = VPG_MAML_METHOD, VPGMAML


class DiCEMAMLTrainer(VPGMAMLTrainer):
    """It differs in its settings, which name the inner estimator."""

    method = DICE_MAML_METHOD
