"""The batches of a model-free method: fixed-length segments, or whole episodes."""

import itertools
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from meta_mb.core import Params, Trajectories, Tree
from meta_mb.core.arrays import repeat
from meta_mb.core.settings import SegmentSettings
from meta_mb.core.stopping import is_overdue
from meta_mb.core.trajectories import EARLIER_RETURN, EARLIER_STEPS
from meta_mb.environments.environment import Environment
from meta_mb.policies import Policy
from meta_mb.samplers.actors import Actor, one_blas_thread, policy_actor, random_actor
from meta_mb.samplers.colored_noise import Color, colored_actor
from meta_mb.samplers.continuing import ContinuingSampler, in_pieces
from meta_mb.samplers.rollout_buffer import RolloutBuffer
from meta_mb.samplers.running_episodes import RunningEpisodes
from meta_mb.samplers.sampler import Sampler


class Experience(NamedTuple):
    """A batch of one task, and the returns and lengths of the episodes that ended in it.

    An episode that a fault of the environment cut short has neither.
    """

    batch: Trajectories
    returns: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of_episodes(cls, batch: Trajectories) -> "Experience":
        """For a batch with one episode in each row."""
        whole, lengths = batch.complete(), batch.valid.sum(-1) + batch.extras.get(EARLIER_STEPS, 0)
        notes = "cut", EARLIER_RETURN, EARLIER_STEPS
        extras = {name: x for name, x in batch.extras.items() if name not in notes}
        return cls(batch._replace(extras=extras), batch.episode_returns()[whole], lengths[whole])


class Stream(ABC):
    """Gives one batch after another.

    Attributes:
        lanes: Row i of a batch goes on from the last row whose number is the same modulo this.
        episode_steps: Segments truncate an episode after so many, and do not report its return.
    """

    lanes: int
    episode_steps: int | None = None

    @abstractmethod
    def sample(
        self, params: Params | None, rng: np.random.Generator, color: Color | None = None
    ) -> Experience:
        """The next batch of one policy or, without parameters, of uniformly random actions.

        In a segment, those may have a `color`.
        """

    @abstractmethod
    def assign(self, task: Any) -> None:
        """Begin new episodes, all on a task of the family. This comes before any `restore`."""

    def state(self) -> Tree:
        return {}

    def restore(self, state: Tree) -> None:
        return


class EpisodeStream(Stream):
    """Each batch is a number of whole episodes, or of their pieces of up to `max_steps`."""

    def __init__(
        self, env: Environment, policy: Policy, episodes: int, max_steps: int | None = None
    ) -> None:
        self._sampler, self.lanes = in_pieces(Sampler(env, policy), max_steps, episodes), episodes
        self._tasks: int | list[Any] = 1

    def assign(self, task: Any) -> None:
        self._tasks = [task]
        if isinstance(self._sampler, ContinuingSampler):
            self._sampler.assign(task)

    def state(self) -> Tree:
        return self._sampler.state()

    def restore(self, state: Tree) -> None:
        self._sampler.restore(state)

    def sample(
        self, params: Params | None, rng: np.random.Generator, color: Color | None = None
    ) -> Experience:
        batch = (
            self._sampler.sample_random(self.lanes, rng)
            if params is None
            else self._sampler.sample(repeat(params, 1), self._tasks, self.lanes, rng)
        )
        return Experience.of_episodes(batch)


class SegmentStream(Stream):
    """Each batch is `turns` segments of each copy. Episodes go on from one to the next.

    This stays apart from `Sampler`, which runs each episode to its end and so has no state to save.
    """

    def __init__(
        self, env: Environment, policy: Policy, copies: int, steps: int, turns: int = 1
    ) -> None:
        self._env, self._policy = env, policy
        self.lanes, self._steps, self._turns = copies, steps, turns
        self._episodes = RunningEpisodes(env, copies)
        self._hidden: np.ndarray | None = None

    def assign(self, task: Any) -> None:
        self._episodes.assign(task)

    def sample(
        self, params: Params | None, rng: np.random.Generator, color: Color | None = None
    ) -> Experience:
        episodes, record = self._episodes, RolloutBuffer(1, self._turns * self.lanes, self._steps)
        act = self._actor(params, rng, color)
        returns, lengths, first_states, is_stopping = [], [], [], False
        self._begin(params, rng)
        with one_blas_thread(), self._env.sampling():
            for turn, time in itertools.product(range(self._turns), range(self._steps)):
                if time and is_stopping:  # each row has a step, and the last is truncated
                    continue
                is_stopping = is_overdue()
                if not time and self._hidden is not None:
                    first_states.append(self._hidden)
                obs = episodes.obs.copy()
                actions, extras, self._hidden = act(obs, self._hidden, episodes.forbidden())
                step = episodes.step(actions)
                ended = step.terminated | step.truncated
                if self.episode_steps:
                    step = episodes.cut_off(step, self.episode_steps)
                if self._hidden is not None:
                    self._hidden = self._policy.with_reward(self._hidden, step.rewards)
                rows = np.s_[turn * self.lanes : (turn + 1) * self.lanes]
                record.write(rows, time, obs, actions, step.cut() if is_stopping else step, extras)
                if not episodes.running.all():
                    whole = ended if step.failed is None else ended & ~step.failed
                    returns += episodes.returns[whole].tolist()
                    lengths += episodes.lengths[whole].tolist()
                    self._begin(params, rng)
        batch = record.trajectories()
        first = {"first_state": np.concatenate(first_states)[None]} if first_states else {}
        batch = batch._replace(extras=batch.extras | first)
        return Experience(batch, np.array(returns), np.array(lengths))

    def state(self) -> Tree:
        state: Tree = {"buffer": self._episodes.state()}
        if self._hidden is not None:
            state["memory"] = self._hidden
        elif self._needs_memory(state):  # but random actions keep none
            state["warming_up"] = True
        return state

    def restore(self, state: Tree) -> None:
        self._episodes.restore(state["buffer"])
        has_memory = "memory" in state or (self._needs_memory(state) and "warming_up" not in state)
        self._hidden = state["memory"] if has_memory else None

    def _actor(self, params: Params | None, rng: np.random.Generator, color: Color | None) -> Actor:
        if params is not None:
            return policy_actor(self._policy, params, rng)
        if color is None:
            return random_actor(self._env.spec, rng)
        steps = self._turns * self._steps
        return colored_actor(self._env.spec, steps, self.lanes, color, rng)

    def _needs_memory(self, state: Tree) -> bool:
        return self._policy.recurrent and bool(state["buffer"]["running"].any())

    def _begin(self, params: Params | None, rng: np.random.Generator) -> None:
        rows = self._episodes.begin(rng)
        if params is not None and self._policy.recurrent:
            fresh = np.float32(self._policy.first_state(params, self._episodes.obs))
            begins = np.isin(np.arange(self.lanes), rows)[:, None]
            self._hidden = np.where(begins, fresh, fresh if self._hidden is None else self._hidden)


def build_stream(
    env: Environment, policy: Policy, settings: SegmentSettings, max_steps: int | None = None
) -> Stream:
    """If fewer copies are allowed than the settings ask for, they take turns."""
    if settings.segment is None:
        return EpisodeStream(env, policy, settings.copies, max_steps)
    copies = min(settings.copies, env.max_instances or settings.copies)
    return SegmentStream(env, policy, copies, settings.segment, -(-settings.copies // copies))
