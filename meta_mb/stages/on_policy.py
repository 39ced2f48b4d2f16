"""Stages that sample the real environment and learn from that at once."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from meta_mb.algos import Algo, RandomSearch
from meta_mb.algos.search import Tried
from meta_mb.core import Trajectories, Tree
from meta_mb.core.seeds import stream
from meta_mb.core.settings import PolicyGradientSettings, PolicyRunSettings
from meta_mb.environments import Environment
from meta_mb.samplers import SampleProcessor, Sampler, build_stream
from meta_mb.samplers.streams import Experience
from meta_mb.stages.channels import POLICY
from meta_mb.stages.reward_scale import RewardScale
from meta_mb.stages.summaries import episode_samples, exploration
from meta_mb.stages.trainee import Trainee
from meta_mb.workers import Channel, Inbox, Report, Stage


class Gathered(NamedTuple):
    """What the algorithm learns from, all real batches that went into it, and values to log."""

    data: Any
    batches: list[Trajectories]
    samples: dict[str, np.ndarray]


class OnPolicyStage(Stage):
    """A step gathers real data with the policy, and updates the policy on it."""

    outputs = (POLICY,)

    def __init__(
        self, algo: Algo, settings: PolicyRunSettings, rewards: RewardScale | None = None
    ) -> None:
        self._seed, self._updates, self._explores = settings.seed, 0, algo.policy.stochastic
        scaling = settings.policy.observation_scaling
        self.trainee = Trainee(algo, scaling, stream(self._seed, "policy"), rewards=rewards)

    def opening(self) -> Mapping[Channel, Tree]:
        return {POLICY: self.trainee.params}

    def inherit(self, legacy: Tree) -> None:
        self.trainee.inherit(legacy)

    def step(self, inbox: Inbox) -> Report:
        rng = stream(self._seed, "learn", self._updates)
        data, batches, samples = self.gather(rng)
        metrics = self.trainee.update(data, rng).metrics
        for batch in batches:
            self.trainee.observe(batch, is_first=self._updates == 0)
        self._updates += 1
        return Report(
            messages={POLICY: self.trainee.params},
            samples=samples | metrics | (exploration(batches[0]) if self._explores else {}),
            real=[batch._replace(extras={}) for batch in batches],
        )

    @abstractmethod
    def gather(self, rng: np.random.Generator) -> Gathered:
        """Sample and process what one update of `self.trainee` needs."""

    def state(self) -> Tree:
        return {"trainee": self.trainee.state(), "updates": self._updates}

    def restore(self, state: Tree) -> None:
        self.trainee.restore(state["trainee"])
        self._updates = int(state["updates"])


class PolicyGradientStage(OnPolicyStage):
    """Learns from one batch of segments or episodes."""

    def __init__(
        self,
        env: Environment,
        processor: SampleProcessor,
        algo: Algo,
        settings: PolicyGradientSettings,
    ) -> None:
        scales = settings.sampling.reward_scaling
        super().__init__(
            algo, settings, RewardScale(settings.advantages.discount) if scales else None
        )
        self._stream, self._processor = build_stream(env, algo.policy, settings.sampling), processor

    def gather(self, rng: np.random.Generator) -> Gathered:
        experience = self._stream.sample(self.trainee.params, rng)
        batch, samples = self.rewarded(experience, rng)
        self.trainee.observe_rewards(batch)
        return Gathered(
            self._processor.process(batch, self.trainee.params), [experience.batch], samples
        )

    def rewarded(
        self, experience: Experience, rng: np.random.Generator
    ) -> tuple[Trajectories, dict[str, Any]]:
        """The batch with the rewards to learn from, and values to log."""
        return experience.batch, episode_samples(experience)

    def state(self) -> Tree:
        return super().state() | {"stream": self._stream.state()}

    def restore(self, state: Tree) -> None:
        super().restore(state)
        self._stream.restore(state.get("stream", {}))


class SearchStage(OnPolicyStage):
    """Runs all perturbed policies as one batch. They start alike, so luck ranks none higher."""

    def __init__(self, env: Environment, algo: RandomSearch, settings: PolicyRunSettings) -> None:
        super().__init__(algo, settings)
        self._sampler, self._algo = Sampler(env, algo.policy), algo

    def gather(self, rng: np.random.Generator) -> Gathered:
        count, episodes = self._algo.settings.directions, self._algo.settings.episodes
        directions, policies = self._algo.propose(self.trainee.params, rng)
        seeds = np.full(2 * count, rng.integers(2**62))
        batch = self._sampler.sample(policies, 2 * count, episodes, rng, start_seeds=seeds)
        both = batch.episode_returns(), batch.valid.sum(axis=-1)
        whole = batch.complete().reshape(2, count, episodes)
        means = (_fairly_paired(x.reshape(whole.shape), whole).mean(axis=-1) for x in both)
        samples = episode_samples(Experience.of_episodes(batch))
        return Gathered(Tried(directions, *means), [batch], samples)


def _fairly_paired(values: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Where a fault cut one of two opposite episodes short, both get the mean, and so tie."""
    return np.where(whole.all(axis=0), values, values[whole].mean() if whole.any() else 0)
