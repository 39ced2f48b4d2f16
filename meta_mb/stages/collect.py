"""Collecting real episodes."""

import numpy as np

from meta_mb.core import Trajectories, Tree
from meta_mb.core.arrays import leading_size, repeat
from meta_mb.core.seeds import stream
from meta_mb.core.settings import EpisodicSettings, MetaCollectSettings
from meta_mb.samplers import Sampler
from meta_mb.samplers.streams import Experience
from meta_mb.stages.channels import ADAPTED, EPISODES, POLICY
from meta_mb.stages.summaries import episode_samples
from meta_mb.workers import Channel, Inbox, Report, Stage

Returns = dict[str, np.ndarray]


def steps_in_a_round(settings: EpisodicSettings) -> int:
    """Data workers share a round. Under a cap on copies, episodes are passed on as they end."""
    episodes, workers = settings.collect.episodes, settings.workers.data_workers
    at_once = max(1, min(episodes, settings.env_instances or episodes) // workers)
    return -(-episodes // at_once)


class CollectStage(Stage):
    """A step runs real episodes: random at first, then from the latest policy.

    Args:
        number: Of the data worker. They take a round's steps in turn.
    """

    inputs: tuple[Channel, ...] = (POLICY,)
    outputs = (EPISODES,)

    def __init__(self, sampler: Sampler, settings: EpisodicSettings, number: int = 0) -> None:
        self._sampler, self._settings, self._seed = sampler, settings.collect, settings.seed
        self._number, self._workers = number, settings.workers.data_workers
        self._random_rounds = 0 if settings.starts_informed else settings.collect.random_rounds
        self._parts = np.array_split(np.arange(self._settings.episodes), steps_in_a_round(settings))
        self._steps = 0

    def step(self, inbox: Inbox) -> Report:
        turn = self._steps * self._workers + self._number
        rng = stream(self._seed, "collect", turn)
        rounds, part = divmod(turn, len(self._parts))
        if rounds < self._random_rounds:
            batch, returns = self._sampler.sample_random(len(self._parts[part]), rng), Returns()
        else:
            batch, returns = self._sample(inbox, rounds, self._parts[part], rng)
        self._steps += 1
        bare = batch._replace(extras={})
        sent = bare._replace(extras=self._time_limit(batch))
        return Report(
            messages={EPISODES: sent.to_tree()} if batch.valid.any() else {},
            samples=episode_samples(Experience.of_episodes(batch)) | returns,
            real=[bare],
        )

    def skip(self, batches: int, steps: int) -> None:
        self._steps += batches

    def state(self) -> Tree:
        return {"steps": self._steps}

    def restore(self, state: Tree) -> None:
        self._steps = int(state["steps"])

    def _time_limit(self, batch: Trajectories) -> dict[str, np.ndarray]:
        """Where the spec can only guess it: the most steps after which an episode was truncated."""
        lengths = batch.valid.sum(axis=-1)[batch.truncated.any(axis=-1) & batch.complete()]
        is_news = lengths.size and not self._sampler.env.spec.has_exact_horizon
        return {"time_limit": lengths.max()} if is_news else {}

    def _sample(
        self, inbox: Inbox, rounds: int, places: np.ndarray, rng: np.random.Generator
    ) -> tuple[Trajectories, Returns]:
        """The episodes at these places in a round, and returns to log instead of the plain ones."""
        return self._sampler.sample(repeat(inbox[POLICY], 1), 1, len(places), rng), {}


class MetaCollectStage(CollectStage):
    """Shares each round's episodes between the adapted policies and the one they came from."""

    inputs = (POLICY, ADAPTED)
    _settings: MetaCollectSettings

    def _sample(
        self, inbox: Inbox, rounds: int, places: np.ndarray, rng: np.random.Generator
    ) -> tuple[Trajectories, Returns]:
        policies, episodes = inbox[ADAPTED], self._settings.episodes
        if policies is None:
            return super()._sample(inbox, rounds, places, rng)
        unadapted = round(self._settings.unadapted_share * episodes)
        count = int(np.sum(places < unadapted))
        before, after = repeat(policies["before"], count), policies["after"]
        tasks = leading_size(after)
        turns = (rounds * (episodes - unadapted) + places[count:] - unadapted) % tasks
        params = {name: np.concatenate([before[name], after[name][turns]]) for name in after}
        batch = self._sampler.sample(params, len(places), 1, rng)
        returns, is_adapted = batch.episode_returns(), np.arange(len(places))[:, None] >= count
        returns_before, returns_after = (
            returns[batch.complete() & x] for x in (~is_adapted, is_adapted)
        )
        return batch, {
            "AverageReturn": returns_after if unadapted < episodes else returns_before,
            "Step_0-AverageReturn": returns_before,
            f"Step_{policies['steps']}-AverageReturn": returns_after,
        }
