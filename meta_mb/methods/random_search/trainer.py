"""Random search over a policy's weights, in the real environment."""

from functools import partial
from typing import ClassVar

import numpy as np

from meta_mb.algos import Algo
from meta_mb.algos.random_search import ARS, Perturbations, RandomSearch
from meta_mb.core.seeds import stream
from meta_mb.core.settings import PolicyRunSettings
from meta_mb.environments.environment import Environment
from meta_mb.environments.history_length import LEAST_STEPS
from meta_mb.environments.shortened import shortened
from meta_mb.methods.random_search import ARS_METHOD, ES_METHOD
from meta_mb.methods.random_search.config import SearchRunSettings
from meta_mb.methods.random_search.es import ES
from meta_mb.samplers.sampler import Sampler
from meta_mb.samplers.streams import Experience
from meta_mb.stages.channels import POLICY
from meta_mb.stages.on_policy import OnPolicyBatch, OnPolicyStage
from meta_mb.stages.summaries import episode_samples
from meta_mb.trainers.on_policy import OnPolicyTrainer
from meta_mb.workers import Inbox, Report, StageFactory


class SearchStage(OnPolicyStage):
    """Runs all perturbed policies as one batch. Their resets are common random numbers."""

    def __init__(
        self,
        env: Environment,
        algo: RandomSearch,
        settings: PolicyRunSettings,
        probes: bool = False,
    ) -> None:
        super().__init__(algo, settings)
        self._sampler = Sampler(shortened(env, settings.step_limits.rollout), algo.policy)
        is_counted = settings.policy.observation_scaling in ("running", "compensated")
        self._algo, self._probes = algo, probes and is_counted

    def step(self, inbox: Inbox) -> Report:
        """Deterministic policies hide delays, so a run that looks for them begins at random."""
        if not self._probes or self.train_state.moments.rows >= LEAST_STEPS:
            return super().step(inbox)
        search, rng = self._algo.settings, stream(self._seed, "learn", self._updates)
        batch = self._sampler.sample_random(2 * search.directions * search.episodes, rng)
        self.train_state.observe(batch, is_first=True)
        self._updates += 1
        samples = episode_samples(Experience.of_episodes(batch))
        messages = {POLICY: self.train_state.params}
        return Report(messages, samples=samples, real=[batch._replace(extras={})])

    def gather(self, rng: np.random.Generator) -> OnPolicyBatch:
        count, episodes = self._algo.settings.directions, self._algo.settings.episodes
        directions, policies = self._algo.propose(self.train_state.params, rng)
        seeds = np.full(2 * count, rng.integers(2**62))
        batch = self._sampler.sample(policies, 2 * count, episodes, rng, start_seeds=seeds)
        both = batch.episode_returns(), batch.valid.sum(axis=-1)
        whole = batch.complete().reshape(2, count, episodes)
        means = (_fairly_paired(x.reshape(whole.shape), whole).mean(axis=-1) for x in both)
        samples = episode_samples(Experience.of_episodes(batch))
        return OnPolicyBatch(Perturbations(directions, *means), [batch], samples)


def _fairly_paired(values: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Where a fault cut one of two antithetic episodes short, both get the mean, and so tie."""
    return np.where(whole.all(axis=0), values, values[whole].mean() if whole.any() else 0)


class ARSTrainer(OnPolicyTrainer):
    method, components = ARS_METHOD, ("policy", "algo")
    algo_class: ClassVar[type[RandomSearch]] = ARS
    settings: SearchRunSettings
    algo: RandomSearch

    def build_algo(self) -> Algo:
        return self.algo_class(self.policy, self.settings.algo)

    def learning(self) -> StageFactory:
        probes = self.settings.history is None and self.may_find_history()
        return partial(SearchStage, self.env, self.algo, self.settings, probes)


class ESTrainer(ARSTrainer):
    method, algo_class = ES_METHOD, ES
