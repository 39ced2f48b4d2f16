"""Long episodes, a piece at a time, for the methods that learn from whole ones."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from meta_mb.core import Trajectories, Tree
from meta_mb.core.trajectories import EARLIER_RETURN, EARLIER_STEPS, BatchStep
from meta_mb.environments.batches import EnvBatch
from meta_mb.environments.environment import Environment
from meta_mb.environments.shortened import Shortened, ShortenedBatch
from meta_mb.policies import Policy
from meta_mb.samplers.actors import Actor
from meta_mb.samplers.rollout_buffer import RolloutBuffer
from meta_mb.samplers.running_episodes import RunningEpisodes
from meta_mb.samplers.sampler import Sampler


class ContinuingSampler(Sampler):
    """A row ends with its episode, or is truncated after `max_steps`.

    The next row of that copy then goes on with the episode, so the environment sees it whole, and
    a learner sees several short ones. A policy's recurrent state begins anew with each row.

    Args:
        rows: The most that a call asks for.
    """

    def __init__(self, env: Environment, policy: Policy, max_steps: int, rows: int) -> None:
        copies = min(rows, env.most_copies or rows)
        self._episodes = RunningEpisodes(env, copies)
        super().__init__(_Continued(env, max_steps, self._episodes), policy)
        self._notes: dict[str, np.ndarray] = {}

    def assign(self, task: Any) -> None:
        self._episodes.assign(task)

    def state(self) -> Tree:
        return {"buffer": self._episodes.state()}

    def restore(self, state: Tree) -> None:
        self._episodes.restore(state["buffer"])

    def _run(
        self,
        actor: Callable[[slice], Actor],
        tasks: int | Sequence[Any],
        episodes: int,
        rng: np.random.Generator,
        seeds: np.ndarray | None,
    ) -> Trajectories:
        shape = (len(tasks) if isinstance(tasks, Sequence) else tasks, episodes)
        kinds = {EARLIER_RETURN: float, EARLIER_STEPS: int, "cut": bool}
        self._notes = {name: np.zeros(shape, kind) for name, kind in kinds.items()}
        batch = super()._run(actor, tasks, episodes, rng, seeds)
        self._notes["cut"] |= ~batch.complete()
        return batch._replace(extras=batch.extras | self._notes)

    def _run_block(
        self,
        act: Actor,
        copies: EnvBatch,
        obs: np.ndarray,
        numbers: np.ndarray,
        record: RolloutBuffer,
    ) -> bool:
        episodes, rows = self._episodes, numbers.ravel()
        self._notes[EARLIER_RETURN].flat[rows] = episodes.returns[: len(rows)]
        self._notes[EARLIER_STEPS].flat[rows] = episodes.lengths[: len(rows)]
        is_done = super()._run_block(act, copies, obs, numbers, record)
        self._notes["cut"].flat[rows] = episodes.running[: len(rows)]
        return is_done


def in_pieces(sampler: Sampler, max_steps: int | None, rows: int) -> Sampler:
    """A `ContinuingSampler` in its place or, without `max_steps`, itself."""
    if max_steps is None or not isinstance(sampler.env, Environment):
        return sampler
    return ContinuingSampler(sampler.env, sampler.policy, max_steps, rows)


class _Continued(Shortened):
    def __init__(self, env: Environment, max_steps: int, episodes: RunningEpisodes) -> None:
        super().__init__(env, max_steps)
        self._episodes = episodes

    def batch(self, size: int, test_tasks: bool = False) -> EnvBatch:
        return ShortenedBatch(_RunningBatch(self._episodes), self)


class _RunningBatch(EnvBatch):
    """A reset leaves an episode that is under way as it is."""

    def __init__(self, episodes: RunningEpisodes) -> None:
        self.size, self._episodes = len(episodes.lengths), episodes

    def forbidden(self, rows: np.ndarray) -> np.ndarray | None:
        return None if (each := self._episodes.forbidden()) is None else each[rows]

    def _reset(
        self, rng: np.random.Generator, rows: np.ndarray, tasks: Sequence[Any] | None
    ) -> np.ndarray:
        self._episodes.begin(rng, rows)
        return self._episodes.obs[rows]

    def _step(self, actions: np.ndarray, rows: np.ndarray) -> BatchStep:
        return self._episodes.step(actions, rows)
