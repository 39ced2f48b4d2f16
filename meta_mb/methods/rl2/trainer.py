"""RL² (Duan et al. 2016): PPO on a recurrent policy, over trials of several episodes."""

from functools import partial

import numpy as np
import tensorflow as tf

from meta_mb.algos import Algo
from meta_mb.algos.actor_critic import with_critic
from meta_mb.algos.ppo import PPO
from meta_mb.core import EnvSpec, UserError
from meta_mb.core.arrays import repeat
from meta_mb.environments.environment import Environment
from meta_mb.environments.shortened import shortened
from meta_mb.environments.trials import Trials, split_trials
from meta_mb.methods.rl2 import RL2_METHOD
from meta_mb.methods.rl2.config import RL2Settings
from meta_mb.samplers.processor import SampleProcessor
from meta_mb.samplers.sampler import Sampler
from meta_mb.stages.evaluators import EvaluationProtocol
from meta_mb.stages.on_policy import OnPolicyBatch, OnPolicyStage
from meta_mb.stages.reward_normalizer import RewardNormalizer
from meta_mb.stages.summaries import adaptation_samples
from meta_mb.trainers.on_policy import OnPolicyTrainer, processor_with_baseline, value_head
from meta_mb.workers import StageFactory


class RL2Stage(OnPolicyStage):
    """Runs one trial on each task."""

    def __init__(
        self, env: Environment, processor: SampleProcessor, algo: Algo, settings: RL2Settings
    ) -> None:
        scales = settings.trials.reward_scaling
        rewards = RewardNormalizer(settings.advantages.discount) if scales else None
        super().__init__(with_critic(algo, processor.baseline), settings, rewards)
        self._family, self._processor, self._settings = env.family(), processor, settings.trials
        trials = Trials(shortened(env, settings.step_limits.rollout), settings.trials.episodes)
        self._sampler = Sampler(trials, algo.policy)

    def gather(self, rng: np.random.Generator) -> OnPolicyBatch:
        settings, train_state = self._settings, self.train_state
        policies = repeat(train_state.params, settings.count)
        tasks = self._family.sample(settings.count, rng)
        # A policy that always explores comes to rely on its noise to probe the task.
        fractions = settings.least_noisy_share ** rng.random(len(tasks))
        batch = self._sampler.sample(policies, tasks, 1, rng, noisy_fractions=fractions)
        batch, returns, lengths = split_trials(batch, settings.episodes)
        centered = train_state.observe_rewards(batch)
        # A task has one row, so advantages are standardised across tasks.
        groups = tf.nest.map_structure(
            lambda x: x.reshape(settings.groups, -1, *x.shape[2:]), centered
        )
        data = self._processor.process(groups, train_state.params, train_state.reward_scale)
        whole = batch.complete()
        samples = adaptation_samples(list(returns[:, whole]), lengths[-1, whole], batch)
        return OnPolicyBatch(data, [batch], samples)


class RL2Trainer(OnPolicyTrainer):
    method, wrapper = RL2_METHOD, "RL2Inputs"
    settings: RL2Settings

    def policy_spec(self) -> EnvSpec:
        return Trials(self.env, self.settings.trials.episodes).spec

    def build_processor(self) -> SampleProcessor:
        return processor_with_baseline(self, self.settings.advantages, self.settings.value)

    def build_algo(self) -> Algo:
        if not self.policy.recurrent:
            raise UserError("rl2 needs a policy with memory; set policy.cell to lstm or gru")
        return PPO(self.policy, self.settings.algo, value_head(self.processor))

    def learning(self) -> StageFactory:
        self.env.family()
        return partial(RL2Stage, self.env, self.processor, self.algo, self.settings)

    def evaluation(self) -> EvaluationProtocol:
        return EvaluationProtocol("memory", self.settings.trials.episodes - 1)
