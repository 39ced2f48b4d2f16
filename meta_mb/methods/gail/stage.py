"""Learning from demonstrations."""

from typing import Any

import numpy as np

from meta_mb.algos import Algo
from meta_mb.algos.behavior_cloning import BehaviorCloning
from meta_mb.core import Trajectories, Tree
from meta_mb.core.seeds import stream
from meta_mb.core.trajectories import Steps
from meta_mb.environments.environment import Environment
from meta_mb.methods.gail.config import GAILSettings
from meta_mb.methods.gail.discriminator import Discriminator
from meta_mb.runs.episodes import as_batch, as_rows
from meta_mb.samplers.processor import SampleProcessor
from meta_mb.samplers.streams import Experience
from meta_mb.stages.channels import POLICY
from meta_mb.stages.on_policy import PolicyGradientStage
from meta_mb.stages.summaries import episode_samples
from meta_mb.workers import Inbox, Report
from meta_mb.workers.stage import InitialState


class ImitationStage(PolicyGradientStage):
    """A step fits the discriminator to a new batch, and updates the policy on its rewards.

    The demonstrations arrive by `initialize`, and are part of the state from then on. With cloning,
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
        self._discriminator, self._demos = discriminator, Steps()
        blank = np.zeros((1, env.spec.observation_size))
        self._params, self._adam = discriminator.init(blank, np.random.default_rng(0))
        self._cloning = (
            BehaviorCloning(algo.policy, settings.cloning) if settings.cloning.epochs else None
        )

    def initialize(self, initial: InitialState) -> None:
        super().initialize(initial)
        self._demos, rng = initial.demonstrations or {}, stream(self._seed, "discriminator")
        self._params, self._adam = self._discriminator.init(self._demos["observations"], rng)
        self._expert = self._inputs(as_batch(self._demos))[0, 0]

    def step(self, inbox: Inbox) -> Report:
        if self._updates or not self._cloning:
            return super().step(inbox)
        rng, train_state, cloning = stream(self._seed, "cloning"), self.train_state, self._cloning
        demos = (as_rows if cloning.policy.recurrent else as_batch)(self._demos)
        train_state.observe(demos, is_first=True)
        demos = demos._replace(extras={"sample": cloning.samples(demos.actions)})
        update = cloning.update(train_state.params, cloning.init(train_state.params), demos, rng)
        train_state.params, self._updates = update.params, 1
        _, [batch], samples = self.gather(rng)
        return Report(
            {POLICY: train_state.params}, update.metrics, samples, [batch._replace(extras={})]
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
