"""Trials: several episodes of one task in a row, for a policy that adapts by remembering.

A step's input is the observation, the last action, the last reward, and a flag that is 1 where an
episode begins. The last step of one episode thus reaches the policy with the next one's first.
"""

import dataclasses
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from meta_mb.core import EnvSpec, Trajectories
from meta_mb.core.arrays import assigned
from meta_mb.core.trajectories import BatchStep
from meta_mb.environments.batches import EnvBatch
from meta_mb.environments.environment import Environment
from meta_mb.environments.shortened import Shortened

_EPISODE = "trial_episode"  # in `info`: the episode, counted from 0, that a step belongs to


def trial_inputs(
    spec: EnvSpec, obs: np.ndarray, last: tuple[Any, Any] | None, begins: Any
) -> np.ndarray:
    """Rows of inputs, given the `last` actions and rewards, if there are any."""
    inputs = np.zeros((len(obs), trial_input_size(spec)), np.float32)
    inputs[:, : spec.observation_size], inputs[:, -1] = obs, begins
    if last is not None:
        inputs[:, spec.observation_size : -2], inputs[:, -2] = spec.encode(last[0]), last[1]
    return inputs


def trial_input_size(spec: EnvSpec) -> int:
    return spec.observation_size + spec.action_width + 2


class Trials:
    """An environment as a `Sampler` needs it, in which each row is a trial of `episodes`."""

    def __init__(self, env: Environment | Shortened, episodes: int) -> None:
        self.env, self.episodes = env, episodes
        self.spec = dataclasses.replace(
            env.spec,
            observation_size=trial_input_size(env.spec),
            horizon=episodes * env.spec.horizon,
            reward=None,
            terminated=None,
            layout=None,
            inner_layout=env.spec.layout,
        )

    @property
    def most_copies(self) -> int | None:
        return self.env.most_copies

    def sampling(self) -> AbstractContextManager[None]:
        return self.env.sampling()

    def batch(self, size: int, test_tasks: bool = False) -> EnvBatch:
        return _TrialBatch(self.env.batch(size, test_tasks), self.env.spec, self.episodes)


def steps_by_episode(batch: Trajectories, episodes: int) -> np.ndarray:
    """`[episode, task, row, time]`: which steps of sampled trials belong to each episode."""
    return batch.extras[f"info.{_EPISODE}"] == np.arange(episodes)[:, None, None, None]


def split_trials(batch: Trajectories, episodes: int) -> tuple[Trajectories, np.ndarray, np.ndarray]:
    """Sampled trials without their bookkeeping, and `[episode, task, row]` returns and lengths."""
    extras = {name: x for name, x in batch.extras.items() if name != f"info.{_EPISODE}"}
    within = steps_by_episode(batch, episodes)
    return batch._replace(extras=extras), np.sum(within * batch.rewards, -1), within.sum(-1)


class _TrialBatch(EnvBatch):
    def __init__(self, copies: EnvBatch, spec: EnvSpec, episodes: int) -> None:
        self.size, self._copies, self._spec, self._episodes = copies.size, copies, spec, episodes
        self._episode = np.zeros(self.size, int)

    def _reset(
        self, rng: np.random.Generator, rows: np.ndarray, tasks: Sequence[Any] | None
    ) -> np.ndarray:
        self._rng = rng
        if tasks is None and self._copies.draw_tasks:  # one for the whole trial
            tasks = self._copies.draw_tasks(len(rows), rng)
        self._tasks = None if tasks is None else dict(zip(rows, tasks, strict=True))
        self._episode[rows] = 0
        return trial_inputs(self._spec, self._copies.reset(rng, rows, tasks), None, begins=1)

    def forbidden(self, rows: np.ndarray) -> np.ndarray | None:
        return self._copies.forbidden(rows)

    def _step(self, actions: np.ndarray, rows: np.ndarray) -> BatchStep:
        step = self._copies.step(actions, rows)
        info = {**step.info, _EPISODE: self._episode[rows].astype(float)}
        ended = step.terminated | step.truncated
        self._episode[rows] += ended
        over = self._episode[rows] == self._episodes
        if step.failed is not None:
            over |= step.failed
        begins, obs = ended & ~over, step.observations
        if len(again := rows[begins]):
            tasks = None if self._tasks is None else [self._tasks[row] for row in again]
            obs = assigned(obs, begins, self._copies.reset(self._rng, again, tasks))
        inputs = trial_inputs(self._spec, obs, (actions, step.rewards), begins)
        return BatchStep(
            inputs, step.rewards, over & step.terminated, over & ~step.terminated, info, step.failed
        )
