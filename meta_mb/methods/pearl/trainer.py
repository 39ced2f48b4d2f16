"""PEARL (Rakelly et al. 2019): off-policy meta-RL by posterior sampling."""

from collections import defaultdict
from functools import partial

import numpy as np

from meta_mb.algos import Algo
from meta_mb.buffers.replay import centered_rewards, n_step_transitions
from meta_mb.buffers.ring import RingBuffer
from meta_mb.core import Trajectories, Tree
from meta_mb.core.arrays import repeat
from meta_mb.core.seeds import stream
from meta_mb.core.stopping import is_overdue
from meta_mb.environments.environment import Environment
from meta_mb.environments.shortened import shortened
from meta_mb.methods.pearl import PEARL_METHOD
from meta_mb.methods.pearl.algo import PEARL
from meta_mb.methods.pearl.config import PEARLRunSettings
from meta_mb.methods.pearl.policy import PEARLPolicy
from meta_mb.networks.context import ContextEncoder
from meta_mb.policies import Policy
from meta_mb.samplers.sampler import Sampler
from meta_mb.stages.channels import POLICY
from meta_mb.stages.evaluators import EvaluationProtocol
from meta_mb.stages.reward_normalizer import RewardNormalizer
from meta_mb.stages.summaries import adaptation_samples
from meta_mb.stages.train_state import LearnerStage
from meta_mb.trainers.on_policy import OnPolicyTrainer
from meta_mb.workers import Inbox, Report, StageFactory

_UPDATES_A_CALL, _STATISTICS_ROWS = 40, 50_000
_TEST_EPISODES = 2  # before the one that is scored


class PEARLStage(LearnerStage):
    """A step visits some tasks in turn, and then makes the updates that those steps have earned.

    The critics learn from all of a task's steps. Its context comes from the prior's episodes of its
    last visit, which are like those that the encoder meets on a new task.
    """

    def __init__(
        self, env: Environment, policy: PEARLPolicy, algo: Algo, settings: PEARLRunSettings
    ) -> None:
        rewards = RewardNormalizer(None) if settings.tasks.reward_scaling else None
        super().__init__(algo, settings.policy.observation_scaling, settings.seed, rewards)
        self._settings, self._policy = settings, policy
        self._tasks = env.family().sample(
            settings.num_levels or settings.tasks.count, stream(settings.seed, "tasks")
        )
        self._sampler = Sampler(shortened(env, settings.step_limits.rollout), policy)
        self._replay, self._visits = RingBuffer(settings.tasks.capacity), 0

    def step(self, inbox: Inbox) -> Report:
        rng, settings = stream(self._seed, "learn", self._visits), self._settings.algo
        visits = self._visits + np.arange(self._settings.tasks.visits)
        batches, self._visits = self._visit(visits, rng), int(visits[-1]) + 1
        rows, contexts = self._by_task()
        logged = defaultdict(list)
        due = self._replay.added * settings.updates_per_step - self._updates
        for _ in range(int(due) // _UPDATES_A_CALL):
            update = self.train_state.update(self._minibatches(rows, contexts, rng), rng)
            self._updates += _UPDATES_A_CALL
            for name, value in update.metrics.items():
                logged[name].append(value)
            if is_overdue():
                break
        returns = [x.episode_returns()[x.complete()] for x in batches]
        lengths = batches[-1].valid.sum(axis=-1)[batches[-1].complete()]
        return Report(
            {POLICY: self.train_state.params},
            {"PolicyUpdates": self._updates},
            adaptation_samples(returns, lengths, batches[-1]) | logged,
            [batch._replace(extras={}) for batch in batches],
        )

    def state(self) -> Tree:
        return super().state() | {"buffer": self._replay.state(), "visits": self._visits}

    def restore(self, state: Tree) -> None:
        super().restore(state)
        self._replay.restore(state["buffer"])
        self._visits = int(state["visits"])

    def _visit(self, visits: np.ndarray, rng: np.random.Generator) -> list[Trajectories]:
        """The prior's episodes, and those of the posterior that they give."""
        settings = self._settings.tasks
        tasks = [self._tasks[visit % len(self._tasks)] for visit in visits]
        params = repeat(self.train_state.params, len(tasks))
        first = self._sampler.sample(params, tasks, settings.prior_episodes, rng)
        self._store(first, visits, is_prior=True)
        if not settings.posterior_episodes:
            return [first]
        params = self._policy.after_episodes(repeat(self.train_state.params, len(tasks)), first)
        later = self._sampler.sample(params, tasks, settings.posterior_episodes, rng)
        self._store(later, visits, is_prior=False)
        return [first, later]

    def _store(self, batch: Trajectories, visits: np.ndarray, is_prior: bool) -> None:
        state, encoder = self.train_state, self._policy.encoder
        state.observe(batch, is_first=self._updates == 0)
        state.observe_rewards(batch)
        visit = visits[np.nonzero(batch.valid)[0]]
        rows = n_step_transitions(batch, 1, self._settings.algo.discount)
        self._replay.add(rows | {"visit": visit, "is_prior": np.full(len(visit), is_prior)})
        if is_prior:
            some = self._replay.rows(np.s_[:: 1 + len(self._replay) // _STATISTICS_ROWS])
            state.params = state.params | repeat(
                encoder.statistics(encoder.transitions_in(some)), 1
            )

    def _by_task(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The rows of each task that has a context, and the rows of that context."""
        visit, count = self._replay["visit"], len(self._tasks)
        is_context = self._replay["is_prior"] & (visit >= self._visits - count)
        rows = [
            np.flatnonzero(visit % count == task) for task in np.unique(visit[is_context] % count)
        ]
        return rows, [x[is_context[x]] for x in rows]

    def _minibatches(
        self, rows: list[np.ndarray], contexts: list[np.ndarray], rng: np.random.Generator
    ) -> Tree:
        settings, state = self._settings.algo, self.train_state
        tasks = rng.integers(len(rows), size=(_UPDATES_A_CALL, settings.meta_batch))

        def drawn(pools: list[np.ndarray], size: int) -> np.ndarray:
            places = rng.random((*tasks.shape, size)).reshape(-1, size)
            index = [
                pools[task][(x * len(pools[task])).astype(int)]
                for task, x in zip(tasks.flat, places, strict=True)
            ]
            return np.reshape(index, (*tasks.shape, size))

        data = self._replay.rows(drawn(rows, settings.minibatch_size).reshape(_UPDATES_A_CALL, -1))
        context = self._replay.rows(drawn(contexts, settings.context_size))
        return {
            **{x: np.float32(data[x]) for x in ("observations", "next_observations", "discounts")},
            "actions": np.float32(self._policy.spec.encode(data["actions"])),
            "rewards": centered_rewards(data, state.reward_offset, settings.discount, 1),
            "context": self._policy.encoder.transitions_in(context),
            "reward_scale": state.reward_scale,
            "rate_factor": settings.rate_factor(self._replay.added),
        }


class PEARLTrainer(OnPolicyTrainer):
    method, components = PEARL_METHOD, ("policy", "algo")
    settings: PEARLRunSettings
    policy: PEARLPolicy

    def build_policy(self) -> Policy:
        algo = self.settings.algo
        encoder = ContextEncoder(self.env.spec, algo.latent_size, algo.encoder_sizes)
        return PEARLPolicy.gaussian(encoder, self.settings.policy, self.networks)

    def build_algo(self) -> Algo:
        return PEARL(self.policy, self.settings.algo, self.networks)

    def learning(self) -> StageFactory:
        self.env.family()
        return partial(PEARLStage, self.env, self.policy, self.algo, self.settings)

    def evaluation(self) -> EvaluationProtocol:
        return EvaluationProtocol("context", _TEST_EPISODES)
