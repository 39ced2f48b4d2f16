"""Episodes in the real environment."""

from collections.abc import Callable

import numpy as np

from meta_mb.core import Params, RunError, Trajectories
from meta_mb.core.arrays import take
from meta_mb.environments import Environment
from meta_mb.policies import Policy

Actor = Callable[[np.ndarray, slice], tuple[np.ndarray, dict[str, np.ndarray]]]
"""From `[task, row, size]` observations, and which tasks those are, to actions and extras."""


class Sampler:
    """Runs whole episodes on as many copies of the environment as it may use.

    Every episode starts from a seeded reset, so between calls there is no state to save.
    """

    def __init__(self, env: Environment, policy: Policy) -> None:
        self.env, self.policy = env, policy

    def sample(
        self,
        params: Params,
        tasks: int,
        episodes: int,
        rng: np.random.Generator,
        deterministic: bool = False,
    ) -> Trajectories:
        """`episodes` episodes for each of `tasks` policies, the leading axis of `params`."""

        def act(obs: np.ndarray, which: slice) -> tuple[np.ndarray, dict[str, np.ndarray]]:
            shape = (*obs.shape[:-1], self.env.spec.action_size)
            noise = np.zeros(shape, "f") if deterministic else rng.standard_normal(shape, "f")
            actions, extras = self.policy.act(take(params, which), obs.astype(np.float32), noise)
            if not np.isfinite(actions).all():
                raise RunError("the policy chose a NaN or infinite action")
            return actions, extras

        return self._run(act, tasks, episodes, rng)

    def sample_random(self, episodes: int, rng: np.random.Generator) -> Trajectories:
        """Episodes of uniformly random actions, as one task."""
        spec = self.env.spec
        center, radius = spec.action_frame()

        def act(obs: np.ndarray, which: slice) -> tuple[np.ndarray, dict[str, np.ndarray]]:
            draw = rng.uniform(-1, 1, (*obs.shape[:-1], spec.action_size)).astype(np.float32)
            return np.clip(center + radius * draw, spec.action_low, spec.action_high), {}

        return self._run(act, 1, episodes, rng)

    def _run(self, act: Actor, tasks: int, episodes: int, rng: np.random.Generator) -> Trajectories:
        """Run the grid of episodes in blocks that need no more copies than there may be."""
        most = self.env.most_copies or tasks * episodes
        width = min(episodes, most)
        height = max(1, most // width)
        record = _Record(tasks, episodes, self.env.spec.horizon)
        for task in range(0, tasks, height):
            for row in range(0, episodes, width):
                block = np.s_[task : task + height], np.s_[row : row + width]
                self._run_block(act, block, record, rng)
        return record.trajectories()

    def _run_block(
        self, act: Actor, block: tuple[slice, slice], record: "_Record", rng: np.random.Generator
    ) -> None:
        numbers = record.numbers[block]
        shape, numbers = numbers.shape, numbers.ravel()
        copies = self.env.batch(len(numbers))
        live = np.arange(len(numbers))
        obs = copies.reset(rng, live)
        horizon = self.env.spec.horizon
        for time in range(horizon):
            actions, extras = act(obs.reshape(*shape, -1), block[0])
            actions = actions.reshape(len(numbers), -1)[live]
            step = copies.step(actions, live)
            truncated = step.truncated | (time == horizon - 1)
            fields = {
                "observations": obs[live],
                "actions": actions,
                "rewards": step.rewards,
                "next_observations": step.observations,
                "terminated": step.terminated,
                "truncated": truncated,
                "valid": np.ones(len(live), bool),
            }
            extras = {
                name: x.reshape(len(numbers), *x.shape[2:])[live] for name, x in extras.items()
            }
            info = {f"info.{name}": values for name, values in step.info.items()}
            record.write(numbers[live], time, fields | extras | info)
            obs[live] = step.observations
            live = live[~(step.terminated | truncated)]
            if not len(live):
                break


class _Record:
    """Arrays of `[episode, time, ...]` that are allocated as their names first appear."""

    def __init__(self, tasks: int, episodes: int, horizon: int) -> None:
        self.numbers = np.arange(tasks * episodes).reshape(tasks, episodes)
        self._horizon = horizon
        self._arrays: dict[str, np.ndarray] = {}

    def write(self, episodes: np.ndarray, time: int, values: dict[str, np.ndarray]) -> None:
        for name, rows in values.items():
            if name not in self._arrays:
                shape = (self.numbers.size, self._horizon, *rows.shape[1:])
                missing = np.nan if name.startswith("info.") else 0
                self._arrays[name] = np.full(shape, missing, rows.dtype)
            self._arrays[name][episodes, time] = rows

    def trajectories(self) -> Trajectories:
        arrays = {
            name: x.reshape(*self.numbers.shape, *x.shape[1:]) for name, x in self._arrays.items()
        }
        for x in arrays.values():
            x.flags.writeable = False
        fields = {name: arrays.pop(name) for name in Trajectories._fields if name != "extras"}
        return Trajectories(**fields, extras=arrays)
