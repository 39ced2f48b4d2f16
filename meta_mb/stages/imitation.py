"""Learning from demonstrations."""

from typing import Any

import numpy as np

from meta_mb.algos import Algo, Cloning, Discriminator
from meta_mb.core import Trajectories, Tree
from meta_mb.core.seeds import stream
from meta_mb.core.settings import GAILSettings
from meta_mb.environments import Environment
from meta_mb.runs.episodes import as_batch, as_rows
from meta_mb.samplers import SampleProcessor
from meta_mb.samplers.streams import Experience
from meta_mb.stages.channels import POLICY
from meta_mb.stages.on_policy import PolicyGradientStage
from meta_mb.stages.summaries import episode_samples
from meta_mb.workers import Inbox, Report


class ImitationStage(PolicyGradientStage):
    """A step fits the discriminator to a new batch, and updates the policy on its rewards.

    The demonstrations arrive by `inherit`, and are part of the state from then on. With cloning,
    the first step clones and samples, and leaves the policy as cloned.
    """

    def __init__(
        self,
        env: Environment,
        processor: SampleProcessor,
        algo: Algo,
        discriminator: Discriminator,
        settings: GAILSettings,
    ) -> None:
        super().__init__(env, processor, algo, settings)
        self._discriminator = discriminator
        self._cloning = Cloning(algo.policy, settings.cloning) if settings.cloning.epochs else None

    def inherit(self, legacy: Tree) -> None:
        super().inherit(legacy)
        self._demos, rng = legacy["demos"], stream(self._seed, "discriminator")
        self._params, self._adam = self._discriminator.init(self._demos["observations"], rng)
        self._expert = self._inputs(as_batch(self._demos))[0, 0]

    def step(self, inbox: Inbox) -> Report:
        if self._updates or not self._cloning:
            return super().step(inbox)
        rng, trainee, cloning = stream(self._seed, "cloning"), self.trainee, self._cloning
        demos = (as_rows if cloning.policy.recurrent else as_batch)(self._demos)
        trainee.observe(demos, is_first=True)
        demos = demos._replace(extras={"sample": cloning.samples(demos.actions)})
        update = cloning.update(trainee.params, cloning.init(trainee.params), demos, rng)
        trainee.params, self._updates = update.params, 1
        _, [batch], samples = self.gather(rng)
        return Report(
            {POLICY: trainee.params}, update.metrics, samples, [batch._replace(extras={})]
        )

    def rewarded(
        self, experience: Experience, rng: np.random.Generator
    ) -> tuple[Trajectories, dict[str, Any]]:
        inputs, valid = self._inputs(experience.batch), experience.batch.valid
        self._params, self._adam, metrics, *_ = self._discriminator.update(
            self._params, self._adam, inputs, valid, self._expert, rng
        )
        rewards = self._discriminator.rewards(self._params, inputs) * valid
        samples = episode_samples(experience) | metrics | {"ImitationReward": rewards[valid]}
        return experience.batch._replace(rewards=rewards), samples

    def state(self) -> Tree:
        discriminator = {"params": self._params, "adam": self._adam}
        return super().state() | {"discriminator": discriminator, "buffer": self._demos}

    def restore(self, state: Tree) -> None:
        super().restore(state)
        self._demos = state["buffer"]
        self._params, self._adam = (state["discriminator"][name] for name in ("params", "adam"))
        self._expert = self._inputs(as_batch(self._demos))[0, 0]

    def _inputs(self, batch: Trajectories) -> np.ndarray:
        return self._discriminator.inputs(self._params, batch.observations, batch.actions)
