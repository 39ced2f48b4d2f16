"""Stages that sample real episodes and learn from them at once."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from meta_mb.algos import Algo
from meta_mb.core import Params, Trajectories, Tree
from meta_mb.core.arrays import repeat
from meta_mb.core.seeds import stream
from meta_mb.core.settings import GradientMetaSettings, RL2Settings, RunSettings
from meta_mb.environments import TaskFamily
from meta_mb.environments.trials import split_trials
from meta_mb.meta_algos import MetaAlgo
from meta_mb.samplers import SampleProcessor, Sampler
from meta_mb.stages.channels import POLICY
from meta_mb.stages.summaries import info_samples, policy_std
from meta_mb.stages.trainee import Trainee
from meta_mb.workers import Channel, Inbox, Report, Stage


class Gathered(NamedTuple):
    """What the algorithm learns from, all real batches that went into it, and values to log."""

    data: Any
    batches: list[Trajectories]
    samples: dict[str, np.ndarray]


class OnPolicyStage(Stage):
    """A step draws tasks, gathers episodes on them with the policy, and updates it."""

    outputs = (POLICY,)

    def __init__(
        self,
        family: TaskFamily,
        sampler: Sampler,
        processor: SampleProcessor,
        algo: Algo,
        settings: RunSettings,
    ) -> None:
        self._family, self._sampler, self._processor = family, sampler, processor
        self._algo, self._settings = algo, settings
        scaling = settings.policy.observation_scaling
        self._trainee = Trainee(algo, scaling, stream(settings.seed, "policy"))

    def opening(self) -> Mapping[Channel, Tree]:
        return {POLICY: self._trainee.params}

    def step(self, inbox: Inbox) -> Report:
        number = self._trainee.updates
        rng = stream(self._settings.seed, "learn", number)
        data, batches, samples = self.gather(self._trainee.params, rng)
        metrics = self._trainee.update(data)
        for batch in batches:
            self._trainee.observe(batch, is_first=number == 0)
        return Report(
            messages={POLICY: self._trainee.params},
            metrics=metrics | policy_std(batches[0]),
            samples=samples | info_samples(batches[-1]),
            real_steps=sum(int(batch.valid.sum()) for batch in batches),
        )

    @abstractmethod
    def gather(self, params: Params, rng: np.random.Generator) -> Gathered:
        """Sample and process what one update needs."""

    def state(self) -> Tree:
        return {"trainee": self._trainee.state()}

    def restore(self, state: Tree) -> None:
        self._trainee.restore(state["trainee"])


class MAMLStage(OnPolicyStage):
    """Samples each task, adapts to it, and samples it again."""

    _algo: MetaAlgo
    _settings: GradientMetaSettings

    def gather(self, params: Params, rng: np.random.Generator) -> Gathered:
        adaptation, settings = self._algo.adaptation, self._settings.tasks
        tasks, batches = self._family.sample(settings.count, rng), []

        def sample(each: Params, step: int) -> Trajectories:
            episodes = adaptation.rollouts(step, settings.episodes)
            batches.append(self._sampler.sample(each, tasks, episodes, rng))
            return self._processor.process(batches[-1])

        data = adaptation.run(params, len(tasks), sample).batches
        returns = [batch.episode_returns() for batch in batches]
        return Gathered(data, batches, _by_step(returns, batches[-1].valid.sum(axis=-1)))


class RL2Stage(OnPolicyStage):
    """Runs one trial on each task. The sampler's environment is `Trials`."""

    _settings: RL2Settings

    def gather(self, params: Params, rng: np.random.Generator) -> Gathered:
        settings = self._settings.trials
        tasks = self._family.sample(settings.count, rng)
        # A policy that always explores comes to rely on its noise to probe the task.
        shares = settings.least_noisy_share ** rng.random(len(tasks))
        batch = self._sampler.sample(repeat(params, len(tasks)), tasks, 1, rng, noisy_shares=shares)
        batch, returns, lengths = split_trials(batch, settings.episodes)
        # A task has one row, so a baseline is fitted across tasks.
        groups = tf.nest.map_structure(
            lambda x: x.reshape(settings.groups, -1, *x.shape[2:]), batch
        )
        return Gathered(
            self._processor.process(groups), [batch], _by_step(list(returns), lengths[-1])
        )


def _by_step(returns: list[np.ndarray], last_lengths: np.ndarray) -> dict[str, np.ndarray]:
    steps = {f"Step_{step}-AverageReturn": values for step, values in enumerate(returns)}
    return {"AverageReturn": returns[-1], **steps, "EpisodeLength": last_lengths}
