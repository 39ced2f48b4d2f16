"""Collecting real episodes."""

import numpy as np

from meta_mb.core import Trajectories, Tree
from meta_mb.core.arrays import repeat
from meta_mb.core.seeds import stream
from meta_mb.core.settings import CollectSettings, MetaCollectSettings
from meta_mb.samplers import Sampler
from meta_mb.stages.channels import ADAPTED, EPISODES, POLICY
from meta_mb.stages.summaries import info_samples
from meta_mb.workers import Channel, Inbox, Report, Stage

Returns = dict[str, np.ndarray]


class CollectStage(Stage):
    """A step is one round of real episodes: random at first, then from the latest policy."""

    inputs: tuple[Channel, ...] = (POLICY,)
    outputs = (EPISODES,)

    def __init__(self, sampler: Sampler, settings: CollectSettings, seed: int) -> None:
        self._sampler, self._settings, self._seed = sampler, settings, seed
        self._rounds = 0

    def step(self, inbox: Inbox) -> Report:
        rng = stream(self._seed, "collect", self._rounds)
        if self._rounds < self._settings.random_rounds:
            batch = self._sampler.sample_random(self._settings.episodes, rng)
            returns = {"AverageReturn": batch.episode_returns()}
        else:
            batch, returns = self._sample(inbox, rng)
        self._rounds += 1
        return Report(
            messages={EPISODES: batch._replace(extras={}).to_tree()},
            samples={**returns, "EpisodeLength": batch.valid.sum(axis=-1), **info_samples(batch)},
            real_steps=int(batch.valid.sum()),
        )

    def state(self) -> Tree:
        return {"rounds": self._rounds}

    def restore(self, state: Tree) -> None:
        self._rounds = int(state["rounds"])

    def _sample(self, inbox: Inbox, rng: np.random.Generator) -> tuple[Trajectories, Returns]:
        batch = self._sampler.sample(repeat(inbox[POLICY], 1), 1, self._settings.episodes, rng)
        return batch, {"AverageReturn": batch.episode_returns()}


class MetaCollectStage(CollectStage):
    """Shares each round's episodes between the adapted policies and the one they came from."""

    inputs = (POLICY, ADAPTED)
    _settings: MetaCollectSettings

    def _sample(self, inbox: Inbox, rng: np.random.Generator) -> tuple[Trajectories, Returns]:
        policies, episodes = inbox[ADAPTED], self._settings.episodes
        if policies is None:
            return super()._sample(inbox, rng)
        unadapted = round(self._settings.unadapted_share * episodes)
        before, after = repeat(policies["before"], unadapted), policies["after"]
        tasks = len(next(iter(after.values())))
        turns = (self._rounds * (episodes - unadapted) + np.arange(episodes - unadapted)) % tasks
        params = {name: np.concatenate([before[name], after[name][turns]]) for name in after}
        batch = self._sampler.sample(params, episodes, 1, rng)
        returns_before, returns_after = np.split(batch.episode_returns(), [unadapted])
        return batch, {
            "AverageReturn": returns_after if len(returns_after) else returns_before,
            "Step_0-AverageReturn": returns_before,
            f"Step_{policies['steps']}-AverageReturn": returns_after,
        }
