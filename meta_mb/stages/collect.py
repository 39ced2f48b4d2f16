"""Collecting real steps for other stages to learn from: as whole episodes, or as segments."""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from meta_mb.core import Params, Trajectories, Tree
from meta_mb.core.arrays import repeat
from meta_mb.core.seeds import stream
from meta_mb.core.settings import (
    EpisodicSettings,
    LatentRunSettings,
    ReplayRunSettings,
    RunSettings,
)
from meta_mb.environments.environment import Environment
from meta_mb.environments.shortened import FIRST_GUESS, Shortened
from meta_mb.policies import Policy
from meta_mb.samplers.colored_noise import Color
from meta_mb.samplers.continuing import in_pieces
from meta_mb.samplers.sampler import Sampler
from meta_mb.samplers.streams import Experience, build_stream
from meta_mb.stages.channels import EPISODES, POLICY
from meta_mb.stages.summaries import episode_samples
from meta_mb.workers import Channel, Inbox, Report, Stage

Returns = dict[str, np.ndarray]


class Collected(NamedTuple):
    """Real steps, the extras to send with them, and values to log in place of the usual ones."""

    experience: Experience
    extras: dict[str, np.ndarray]
    samples: dict[str, np.ndarray]


class CollectStage(Stage):
    """A step is one batch of real steps: random at first, and then from the latest policy.

    Args:
        number: Of the data worker. They take the batches in turn, each with its own random stream.
    """

    inputs: tuple[Channel, ...] = (POLICY,)
    outputs = (EPISODES,)

    def __init__(self, settings: RunSettings, number: int) -> None:
        self._seed = settings.seed
        self._number = number
        self._workers = settings.workers.data_workers
        self._steps = self._batches = 0

    @abstractmethod
    def collect(self, inbox: Inbox, turn: int, rng: np.random.Generator) -> Collected:
        """The batch whose number among all data workers' is `turn`."""

    def step(self, inbox: Inbox) -> Report:
        turn = self._batches * self._workers + self._number
        experience, extras, samples = self.collect(inbox, turn, stream(self._seed, "collect", turn))
        batch = experience.batch._replace(extras={})
        self._steps, self._batches = self._steps + int(batch.valid.sum()), self._batches + 1
        messages = {EPISODES: batch._replace(extras=extras).to_tree()} if batch.valid.any() else {}
        return Report(messages, samples=episode_samples(experience) | samples, real=[batch])

    def skip(self, batches: int, steps: int) -> None:
        self._steps, self._batches = self._steps + steps // self._workers, self._batches + batches

    def state(self) -> Tree:
        return {"steps": self._steps, "batches": self._batches}

    def restore(self, state: Tree) -> None:
        self._steps, self._batches = int(state["steps"]), int(state["batches"])


def steps_in_a_round(settings: EpisodicSettings) -> int:
    """Data workers split a round. Under a cap on copies, episodes are passed on as they end."""
    episodes, workers = settings.collect.episodes, settings.workers.data_workers
    at_once = max(1, min(episodes, settings.env_instances or episodes) // workers)
    return -(-episodes // at_once)


class EpisodeCollectStage(CollectStage):
    """A batch is a round of whole episodes, or a part of one. Long episodes come in pieces."""

    def __init__(self, sampler: Sampler, settings: EpisodicSettings, number: int = 0) -> None:
        super().__init__(settings, number)
        self._settings = settings.collect
        self._random_rounds = 0 if settings.starts_informed else settings.collect.random_rounds
        self._parts = np.array_split(np.arange(self._settings.episodes), steps_in_a_round(settings))
        self._sampler = in_pieces(sampler, settings.step_limits.rollout, len(self._parts[0]))

    def collect(self, inbox: Inbox, turn: int, rng: np.random.Generator) -> Collected:
        rounds, part = divmod(turn, len(self._parts))
        if rounds < self._random_rounds:
            batch, returns = self._sampler.sample_random(len(self._parts[part]), rng), Returns()
        else:
            batch, returns = self._sample(inbox, rounds, self._parts[part], rng)
        extras = {"time_limit": np.array(steps)} if (steps := self._time_limit(batch)) else {}
        return Collected(Experience.of_episodes(batch), extras, returns)

    def state(self) -> Tree:
        return super().state() | self._sampler.state()

    def restore(self, state: Tree) -> None:
        super().restore(state)
        self._sampler.restore(state)

    def _time_limit(self, batch: Trajectories) -> int:
        """Where the spec can only guess it, imagined episodes take it from real ones; else 0."""
        env, lengths = self._sampler.env, batch.valid.sum(axis=-1)
        if env.spec.has_exact_horizon:
            return 0
        timed_out = int(lengths[batch.truncated.any(axis=-1) & batch.complete()].max(initial=0))
        if not isinstance(env, Shortened) or not env.max_steps:
            return timed_out
        # Episodes that terminate vary in length, and each new one would be compiled anew.
        longest = int(lengths.max())
        rounded = max(FIRST_GUESS, 1 << longest.bit_length())
        return longest if longest == timed_out else min(rounded, env.max_steps)

    def _sample(
        self, inbox: Inbox, rounds: int, places: np.ndarray, rng: np.random.Generator
    ) -> tuple[Trajectories, Returns]:
        """The episodes at these places in a round, and returns to log instead of the plain ones."""
        return self._sampler.sample(repeat(inbox[POLICY], 1), 1, len(places), rng), {}


class SegmentCollectStage(CollectStage):
    """A batch is a segment of each copy, for replay.

    Args:
        sends: The policy's extras that the learner needs.
        errors: Gives each transition's first priority, from the batch and the parameters.
    """

    def __init__(
        self,
        env: Environment,
        policy: Policy,
        settings: ReplayRunSettings | LatentRunSettings,
        number: int = 0,
        sends: tuple[str, ...] = (),
        errors: Callable[[Trajectories, Params], np.ndarray] | None = None,
    ) -> None:
        super().__init__(settings, number)
        self._stream = build_stream(env, policy, settings.sampling, settings.step_limits.rollout)
        self._sends = sends
        self._errors = errors
        self._warm_up = 0 if settings.starts_informed else settings.replay.warm_up

    def collect(self, inbox: Inbox, turn: int, rng: np.random.Generator) -> Collected:
        is_warm = self._steps * self._workers >= self._warm_up
        params = inbox[POLICY] if is_warm else None
        experience = self._stream.sample(params, rng, self.warm_up_color())
        extras = {name: x for name, x in experience.batch.extras.items() if name in self._sends}
        if self._errors:
            extras["errors"] = self._errors(experience.batch, inbox[POLICY])
        return Collected(experience, extras, {})

    def warm_up_color(self) -> Color | None:
        """Of the next batch's random actions, unless they are independent."""
        return None

    def state(self) -> Tree:
        return super().state() | {"stream": self._stream.state()}

    def restore(self, state: Tree) -> None:
        super().restore(state)
        self._stream.restore(state["stream"])


class SequenceCollectStage(SegmentCollectStage):
    """Sends a `LatentPolicy`'s notes, and takes new weights only at an interval.

    The untrained policy explores during the warm-up, as it alone knows to repeat its actions.
    """

    def __init__(
        self, env: Environment, policy: Policy, settings: LatentRunSettings, number: int = 0
    ) -> None:
        super().__init__(env, policy, settings, number)
        self._interval, self._held = settings.replay.refresh_every, Params()

    def collect(self, inbox: Inbox, turn: int, rng: np.random.Generator) -> Collected:
        if not self._held or inbox[POLICY]["updates"] - self._held["updates"] >= self._interval:
            self._held = inbox[POLICY]
        experience = self._stream.sample(self._held, rng)
        extras = experience.batch.extras
        others = "info.", "first_state", "forbidden"
        notes = {k: x for k, x in extras.items() if not k.startswith(others)}
        lanes = np.arange(experience.batch.valid.shape[1])[None] % self._stream.lanes
        return Collected(experience, notes | {"lane": lanes * self._workers + self._number}, {})

    def state(self) -> Tree:
        return super().state() | {"held": self._held}

    def restore(self, state: Tree) -> None:
        super().restore(state)
        self._held = state["held"]
