"""GAIL (Ho and Ermon 2016)."""

import dataclasses
from functools import partial
from pathlib import Path

from meta_mb.core.history import with_history
from meta_mb.datasets.dataset import Dataset
from meta_mb.datasets.reading import read_dataset
from meta_mb.methods.gail import GAIL_METHOD
from meta_mb.methods.gail.config import GAILSettings
from meta_mb.methods.gail.discriminator import Discriminator
from meta_mb.methods.gail.stage import ImitationStage
from meta_mb.stages.evaluators import EvaluationProtocol
from meta_mb.trainers.on_policy import PolicyGradientTrainer
from meta_mb.workers import StageFactory
from meta_mb.workers.stage import InitialState


class GAILTrainer(PolicyGradientTrainer):
    """PPO on the rewards of a discriminator. The environment's own are only logged."""

    method, components = GAIL_METHOD, (*PolicyGradientTrainer.components, "discriminator")
    settings: GAILSettings
    discriminator: Discriminator

    def build_discriminator(self) -> Discriminator:
        return Discriminator(
            self.env.spec, self.settings.discriminator, self.networks.seeing(self.settings.policy)
        )

    def initial_state(self) -> InitialState:
        *_, path = self.settings.input_files()
        demos = read_dataset(Path(path), self.env.spec)
        unrewarded = Dataset({name: x for name, x in demos.steps.items() if name != "rewards"})
        steps = self.env.as_chosen(unrewarded.checked(self.env.spec, Path(path)))
        steps = with_history(self.env.spec, steps)
        return dataclasses.replace(super().initial_state(), demonstrations=steps)

    def evaluation(self) -> EvaluationProtocol:
        """Its value function knows only the discriminator's rewards, so it is not fine-tuned."""
        return EvaluationProtocol()

    def learning(self) -> StageFactory:
        components = self.env, self.processor, self.algo, self.discriminator
        return partial(ImitationStage, *components, self.settings)
