"""Whole episodes in the real environment."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from meta_mb.core import Params, Trajectories, Tree
from meta_mb.core.arrays import assigned, take
from meta_mb.core.settings.step_limits import ENDLESS_STEPS
from meta_mb.core.stopping import is_overdue, raise_if_overdue
from meta_mb.environments.batches import EnvBatch
from meta_mb.environments.environment import Environment
from meta_mb.environments.shortened import FIRST_GUESS, Shortened
from meta_mb.environments.trials import Trials
from meta_mb.policies import Policy
from meta_mb.samplers.actors import Actor, one_blas_thread, policy_actor, random_actor
from meta_mb.samplers.rollout_buffer import RolloutBuffer


class Sampler:
    """Runs whole episodes on as many copies of the environment as it may use.

    Every episode starts from a seeded reset, so between calls there is no state to save. Once a
    stop is overdue, episodes of training are cut off, and those of a score are given up.

    Args:
        scores: The episodes are for a score, not for training. Those that a fault of the
            environment has cut short are run again, and a family's tasks are its test tasks.
    """

    def __init__(
        self, env: Environment | Shortened | Trials, policy: Policy, scores: bool = False
    ) -> None:
        self.env, self.policy, self._scores = env, policy, scores

    def state(self) -> Tree:
        return {}

    def restore(self, state: Tree) -> None:
        return

    def sample(
        self,
        params: Params,
        tasks: int | Sequence[Any],
        episodes: int,
        rng: np.random.Generator,
        deterministic: bool = False,
        noisy_fractions: np.ndarray | None = None,
        start_seeds: np.ndarray | None = None,
    ) -> Trajectories:
        """`episodes` episodes for each policy on the leading axis of `params`.

        Args:
            tasks: The number of those policies or, in a task family, the task of each. Given a
                number, each episode in a family draws its own.
            noisy_fractions: Gives each policy the probability that a step explores, and adds
                `explored` to the extras. The other steps take the likeliest action.
            start_seeds: One for each policy. Those with equal seeds get equal resets.
        """

        def actor(which: slice) -> Actor:
            fractions = None if noisy_fractions is None else noisy_fractions[which]
            noise_rng = None if deterministic else rng
            return policy_actor(self.policy, take(params, which), noise_rng, fractions)

        return self._run(actor, tasks, episodes, rng, start_seeds)

    def sample_random(self, episodes: int, rng: np.random.Generator) -> Trajectories:
        """Episodes of uniformly random actions, as one task."""
        return self._run(lambda which: random_actor(self.env.spec, rng), 1, episodes, rng, None)

    def _run(
        self,
        actor: Callable[[slice], Actor],
        tasks: int | Sequence[Any],
        episodes: int,
        rng: np.random.Generator,
        seeds: np.ndarray | None,
    ) -> Trajectories:
        """Run the grid of episodes in blocks that need no more copies than there may be."""
        count, named = (len(tasks), tasks) if isinstance(tasks, Sequence) else (tasks, None)
        most = self.env.most_copies or count * episodes
        width = min(episodes, most)
        height = max(1, most // width)
        horizon = self.env.spec.horizon
        record = RolloutBuffer(count, episodes, FIRST_GUESS if horizon > ENDLESS_STEPS else horizon)
        with one_blas_thread():
            for task, row in itertools.product(range(0, count, height), range(0, episodes, width)):
                which = np.s_[task : task + height]
                numbers = record.numbers[which, row : row + width]
                copies = self.env.batch(numbers.size, test_tasks=self._scores)
                rngs = [rng]
                if seeds is not None:
                    rngs = [np.random.default_rng([x, row]) for x in seeds[which]]
                start = partial(_reset, copies, numbers.shape, named and named[which], rngs)
                with self.env.sampling():
                    while not self._run_block(actor(which), copies, start(), numbers, record):
                        record.erase(numbers)
        batch = record.trajectories()
        cut = {"cut": record.cut} if record.cut.any() else {}
        return batch._replace(extras=batch.extras | cut)

    def _run_block(
        self,
        act: Actor,
        copies: EnvBatch,
        obs: np.ndarray,
        numbers: np.ndarray,
        record: RolloutBuffer,
    ) -> bool:
        """Returns False if the block has to be run again."""
        size, state = numbers.size, None
        live = every = np.arange(size)
        # While every episode runs, slices spare the copies that indices would make.
        alive: Any = np.s_[:]
        rows: Any = np.s_[numbers.min() : numbers.max() + 1]
        for time in itertools.count():
            if (forbidden := copies.forbidden(every)) is not None:
                forbidden = forbidden.reshape(*numbers.shape, -1)
            actions, extras, state = act(obs.reshape(*numbers.shape, -1), state, forbidden)
            actions = actions.reshape(size, -1)[alive]
            step = copies.step(actions, live)
            if step.failed is not None and (self._scores or (time == 0 and step.failed.all())):
                return False
            if is_overdue():
                if self._scores:
                    raise_if_overdue()
                record.cut.flat[numbers.ravel()[live]] |= ~(step.terminated | step.truncated)
                step = step.cut()
            extras = {name: x.reshape(size, *x.shape[2:])[alive] for name, x in extras.items()}
            record.write(rows, time, obs[alive], actions, step, extras)
            obs = assigned(obs, alive, step.observations)
            if state is not None:
                rewards = assigned(np.zeros(size), alive, step.rewards)
                state = self.policy.with_reward(state, rewards.reshape(numbers.shape))
            if (ended := step.terminated | step.truncated).any():
                alive = live = live[~ended]
                rows = numbers.ravel()[live]
                if not len(live):
                    break
        return True


def _reset(
    copies: EnvBatch,
    shape: tuple[int, ...],
    tasks: Sequence[Any] | None,
    rngs: list[np.random.Generator],
) -> np.ndarray:
    """Start a `[task, row]` block of episodes, with one generator for all or one for each task."""
    each = None if tasks is None else [task for task in tasks for _ in range(shape[1])]
    groups = np.arange(np.prod(shape)).reshape(len(rngs), -1)
    observations = [
        copies.reset(rng, rows, each and each[rows[0] : rows[-1] + 1])
        for rng, rows in zip(rngs, groups, strict=True)
    ]
    return np.concatenate(observations)
