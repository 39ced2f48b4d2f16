"""Episodes in the real environment."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from meta_mb.core import Params, RunError, Trajectories
from meta_mb.core.arrays import take
from meta_mb.environments import Environment, Trials
from meta_mb.policies import Policy

Acted = tuple[np.ndarray, dict[str, np.ndarray], np.ndarray | None]
Actor = Callable[[np.ndarray, np.ndarray | None, slice], Acted]
"""From `[task, row, size]` observations, the recurrent state, and which tasks those are, to
actions, extras and the next state."""

_thread_pools = functools.cache(ThreadpoolController)


class Sampler:
    """Runs whole episodes on as many copies of the environment as it may use.

    Every episode starts from a seeded reset, so between calls there is no state to save.
    """

    def __init__(self, env: Environment | Trials, policy: Policy) -> None:
        self.env, self.policy = env, policy

    def sample(
        self,
        params: Params,
        tasks: int | Sequence[Any],
        episodes: int,
        rng: np.random.Generator,
        deterministic: bool = False,
        noisy_shares: np.ndarray | None = None,
    ) -> Trajectories:
        """`episodes` episodes for each policy on the leading axis of `params`.

        `tasks` is the number of those policies or, in a task family, the task of each.
        `noisy_shares` gives each policy the chance that a step explores, and adds `explored` to
        the extras. The other steps take the likeliest action.
        """

        def act(obs: np.ndarray, state: np.ndarray | None, which: slice) -> Acted:
            own, policy = take(params, which), self.policy
            features, state = policy.remember(own, obs.astype(np.float32), state)
            noise = policy.noise(obs.shape[:-1], None if deterministic else rng)
            marks = {}
            if noisy_shares is not None:
                marks["explored"] = rng.random(obs.shape[:-1]) < noisy_shares[which, None]
                noise *= marks["explored"][..., None]
            actions, extras = policy.act(own, features, noise)
            if not np.isfinite(actions).all():
                raise RunError("the policy chose a NaN or infinite action")
            return actions, extras | marks, state

        return self._run(act, tasks, episodes, rng)

    def sample_random(self, episodes: int, rng: np.random.Generator) -> Trajectories:
        """Episodes of uniformly random actions, as one task."""
        spec = self.env.spec
        center, radius = spec.action_frame()

        def act(obs: np.ndarray, state: np.ndarray | None, which: slice) -> Acted:
            shape = (*obs.shape[:-1], spec.action_size)
            if spec.discrete:
                return (
                    int(spec.action_low[0]) + rng.integers(spec.action_width, size=shape),
                    {},
                    None,
                )
            draw = rng.uniform(-1, 1, shape).astype(np.float32)
            return np.clip(center + radius * draw, spec.action_low, spec.action_high), {}, None

        return self._run(act, 1, episodes, rng)

    def _run(
        self, act: Actor, tasks: int | Sequence[Any], episodes: int, rng: np.random.Generator
    ) -> Trajectories:
        """Run the grid of episodes in blocks that need no more copies than there may be."""
        count, named = (len(tasks), tasks) if isinstance(tasks, Sequence) else (tasks, None)
        most = self.env.most_copies or count * episodes
        width = min(episodes, most)
        height = max(1, most // width)
        record = _Record(count, episodes, self.env.spec.horizon)
        # After a product, BLAS's threads spin on the cores that the physics needs next.
        with _thread_pools().limit(limits=1, user_api="blas"):
            for task, row in itertools.product(range(0, count, height), range(0, episodes, width)):
                block = np.s_[task : task + height], np.s_[row : row + width]
                self._run_block(act, block, named, record, rng)
        return record.trajectories()

    def _run_block(
        self,
        act: Actor,
        block: tuple[slice, slice],
        tasks: Sequence[Any] | None,
        record: "_Record",
        rng: np.random.Generator,
    ) -> None:
        numbers = record.numbers[block]
        shape, numbers = numbers.shape, numbers.ravel()
        copies = self.env.batch(len(numbers))
        live = np.arange(len(numbers))
        each = None if tasks is None else [x for x in tasks[block[0]] for _ in range(shape[1])]
        obs, state = copies.reset(rng, live, each), None
        horizon = self.env.spec.horizon
        for time in range(horizon):
            actions, extras, state = act(obs.reshape(*shape, -1), state, block[0])
            # While every episode runs, a slice spares the copies that indices would make.
            alive = live if len(live) < len(numbers) else slice(None)
            actions = actions.reshape(len(numbers), -1)[alive]
            step = copies.step(actions, live)
            truncated = step.truncated | (time == horizon - 1)
            fields = {
                "observations": obs[alive],
                "actions": actions,
                "rewards": step.rewards,
                "next_observations": step.observations,
                "terminated": step.terminated,
                "truncated": truncated,
                "valid": np.ones(len(live), bool),
            }
            extras = {
                name: x.reshape(len(numbers), *x.shape[2:])[alive] for name, x in extras.items()
            }
            info = {f"info.{name}": values for name, values in step.info.items()}
            record.write(numbers[alive], time, fields | extras | info)
            obs[alive] = step.observations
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
        is_range = episodes[-1] - episodes[0] == len(episodes) - 1
        where = slice(episodes[0], episodes[-1] + 1) if is_range else episodes
        for name, rows in values.items():
            if name not in self._arrays:
                shape = (self.numbers.size, self._horizon, *rows.shape[1:])
                missing = np.nan if name.startswith("info.") else 0
                self._arrays[name] = np.full(shape, missing, rows.dtype)
            self._arrays[name][where, time] = rows

    def trajectories(self) -> Trajectories:
        arrays = {
            name: x.reshape(*self.numbers.shape, *x.shape[1:]) for name, x in self._arrays.items()
        }
        for x in arrays.values():
            x.flags.writeable = False
        fields = {name: arrays.pop(name) for name in Trajectories._fields if name != "extras"}
        return Trajectories(**fields, extras=arrays)
