"""On-policy stages that draw tasks from a family."""

import numpy as np
import tensorflow as tf

from meta_mb.algos import Algo
from meta_mb.core import Params, Trajectories
from meta_mb.core.arrays import repeat
from meta_mb.core.settings import GradientMetaSettings, RL2Settings
from meta_mb.environments import Environment, Trials
from meta_mb.environments.trials import split_trials
from meta_mb.meta_algos import MetaAlgo
from meta_mb.samplers import SampleProcessor, Sampler
from meta_mb.samplers.streams import Experience
from meta_mb.stages.on_policy import Gathered, OnPolicyStage
from meta_mb.stages.reward_scale import RewardScale
from meta_mb.stages.summaries import info_samples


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
        self._family, self._sampler = env.family(), Sampler(env, algo.policy)
        self._processor, self._adaptation, self._settings = (
            processor,
            algo.adaptation,
            settings.tasks,
        )

    def gather(self, rng: np.random.Generator) -> Gathered:
        tasks, batches = self._family.sample(self._settings.count, rng), []

        def sample(each: Params, step: int) -> Trajectories:
            episodes = self._adaptation.rollouts(step, self._settings.episodes)
            batches.append(self._sampler.sample(each, tasks, episodes, rng))
            return self._processor.process(batches[-1])

        data = self._adaptation.run(self.trainee.params, len(tasks), sample).batches
        rounds = list(map(Experience.of_episodes, batches))
        samples = _by_step([x.returns for x in rounds], rounds[-1].lengths, batches[-1])
        return Gathered(data, batches, samples)


class RL2Stage(OnPolicyStage):
    """Runs one trial on each task."""

    def __init__(
        self, env: Environment, processor: SampleProcessor, algo: Algo, settings: RL2Settings
    ) -> None:
        scales = settings.trials.reward_scaling
        super().__init__(
            algo, settings, RewardScale(settings.advantages.discount) if scales else None
        )
        self._family, self._processor, self._settings = env.family(), processor, settings.trials
        self._sampler = Sampler(Trials(env, settings.trials.episodes), algo.policy)

    def gather(self, rng: np.random.Generator) -> Gathered:
        settings, policies = self._settings, repeat(self.trainee.params, self._settings.count)
        tasks = self._family.sample(settings.count, rng)
        # A policy that always explores comes to rely on its noise to probe the task.
        shares = settings.least_noisy_share ** rng.random(len(tasks))
        batch = self._sampler.sample(policies, tasks, 1, rng, noisy_shares=shares)
        batch, returns, lengths = split_trials(batch, settings.episodes)
        self.trainee.observe_rewards(batch)
        # A task has one row, so advantages are standardised across tasks.
        groups = tf.nest.map_structure(
            lambda x: x.reshape(settings.groups, -1, *x.shape[2:]), batch
        )
        data = self._processor.process(groups, self.trainee.params)
        whole = batch.complete()
        return Gathered(data, [batch], _by_step(list(returns[:, whole]), lengths[-1, whole], batch))


def _by_step(
    returns: list[np.ndarray], last_lengths: np.ndarray, last: Trajectories
) -> dict[str, np.ndarray]:
    steps = {f"Step_{step}-AverageReturn": values for step, values in enumerate(returns)}
    return {
        "AverageReturn": returns[-1],
        **steps,
        "EpisodeLength": last_lengths,
        **info_samples(last),
    }
