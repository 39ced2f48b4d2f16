"""Methods that learn from somebody who knows the task."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from meta_mb.algos import Discriminator
from meta_mb.core import Tree, UserError
from meta_mb.core.layout import parts
from meta_mb.core.settings import CurriculumSettings, GAILSettings
from meta_mb.environments.levels import lesson
from meta_mb.policies import AdvisedPolicy, Policy
from meta_mb.runs.episodes import read_episodes
from meta_mb.stages import CurriculumStage, ImitationStage, PlainTest
from meta_mb.trainers.model_free import PPOTrainer
from meta_mb.trainers.trainer import Test
from meta_mb.workers import StageFactory


class CurriculumTrainer(PPOTrainer):
    """Its environment holds the levels: build it with `Environment.of(id, settings)`."""

    method = "curriculum"
    settings: CurriculumSettings

    def build_policy(self) -> Policy:
        if "advice" not in parts(self.env.spec.layout or {}):
            raise UserError("build a curriculum's environment with Environment.of(id, settings)")
        return AdvisedPolicy(self.env.spec, self.settings.policy, self.settings.encoder)

    def stages(self) -> Mapping[str, StageFactory]:
        return {
            "learn": partial(CurriculumStage, self.env, self.processor, self.algo, self.settings)
        }

    def test(self) -> Test:
        return partial(PlainTest, policy=self.policy, task=lesson(-1)), None


class GAILTrainer(PPOTrainer):
    """PPO on the rewards of a discriminator. The environment's own are only logged."""

    method = "gail"
    settings: GAILSettings

    def given(self) -> Tree:
        *_, path = self.settings.input_files()
        return {"demos": read_episodes(Path(path), self.env.spec, rewarded=False)}

    def stages(self) -> Mapping[str, StageFactory]:
        discriminator = Discriminator(self.env.spec, self.settings.discriminator)
        components = self.env, self.processor, self.algo, discriminator
        return {"learn": partial(ImitationStage, *components, self.settings)}
