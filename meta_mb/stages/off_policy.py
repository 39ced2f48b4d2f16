"""Learning from replay."""

from collections import defaultdict
from typing import Any

import numpy as np

from meta_mb.algos import Algo
from meta_mb.buffers.replay import (
    PrioritizedReplayBuffer,
    ReplayBuffer,
    centered_rewards,
    n_step_transitions,
)
from meta_mb.core import Metrics, Params, Trajectories, Tree
from meta_mb.core.frames import FrameStore, packed_images
from meta_mb.core.images import randomly_shifted
from meta_mb.core.seeds import stream
from meta_mb.core.settings import (
    LatentRunSettings,
    RateSettings,
    ReplayRunSettings,
    ReplaySettings,
    SamplingSettings,
    WorkerSettings,
)
from meta_mb.core.stopping import is_overdue
from meta_mb.stages.channels import EPISODES, MODEL, POLICY
from meta_mb.stages.rate_limiter import demand
from meta_mb.stages.reward_normalizer import RewardNormalizer
from meta_mb.stages.train_state import LearnerStage
from meta_mb.workers import Channel, Inbox, Report
from meta_mb.workers.stage import Demand, InitialState


class ReplayStage(LearnerStage):
    """A step stores the new transitions, and makes the updates that the replay ratio allows.

    All calls of the algorithm have the same number of updates, so it is compiled once. Updates
    that do not fill a call wait for the next step. In an asynchronous run, a step makes one call,
    and so it does offline.
    """

    inputs: tuple[Channel, ...] = (EPISODES,)
    most_updates_a_call = 64  # bounds the memory, and the age of priorities
    most_image_updates_a_call = 5

    def __init__(self, algo: Algo, settings: ReplayRunSettings | LatentRunSettings) -> None:
        replay, sampling = settings.replay, settings.sampling
        self._settings, self._spec = replay, algo.policy.spec
        self._is_async, self._has_data = settings.is_async, bool(settings.data)
        self._workers = settings.workers if settings.is_async else WorkerSettings()
        self._discount = settings.algo.discount
        self._rates = settings.algo if isinstance(settings.algo, RateSettings) else RateSettings()
        self._n_steps = replay.n_steps if isinstance(replay, ReplaySettings) else 1
        rewards = None
        if isinstance(sampling, SamplingSettings) and sampling.reward_scaling:
            by_returns = isinstance(replay, ReplaySettings) and replay.reward_unit == "returns"
            rewards = RewardNormalizer(self._discount if by_returns else None)
        super().__init__(algo, settings.policy.observation_scaling, settings.seed, rewards)
        self._replay = self._build_replay()
        self._replay.frames = FrameStore.of(self._spec.images, self._spec.observation_size)
        steps = sampling.copies * (sampling.segment or self._spec.horizon)
        due = steps * replay.updates_per_step
        self._offline_round = self._updates_per_call = int(
            np.clip(due, 1, self.most_updates_a_call)
        )
        if self._replay.frames and algo.policy.images:
            self._updates_per_call = min(self._updates_per_call, self.most_image_updates_a_call)
        self._steps, self._is_offline, self._knows_data = 0, settings.offline, False

    def initialize(self, initial: InitialState) -> None:
        super().initialize(initial)
        self._knows_data = initial.was_offline and self._has_data and not self._is_offline

    def step(self, inbox: Inbox) -> Report:
        for batch in map(Trajectories.from_tree, inbox[EPISODES]):
            self._store(batch)
            if self._knows_data:  # more updates on it, without an offline method's care, would harm
                self._updates, self._knows_data = max(0, int(self._due())), False
        samples, before = defaultdict(list), self._updates
        while self._demand() != "idle":
            for name, value in self._update().items():
                samples[name].append(value)
            has_round = self._is_offline and self._updates - before >= self._offline_round
            if self._is_async or has_round or is_overdue():
                break
        messages = {POLICY: self.train_state.params} if samples or not self._is_async else {}
        updates = (self._updates - before) * self._is_offline
        return Report(messages, self._counts(), samples, demand=self._demand(), updates=updates)

    def _build_replay(self) -> ReplayBuffer:
        replay = self._settings
        if replay.priority_power:
            return PrioritizedReplayBuffer(
                replay.capacity, replay.priority_power, replay.correction_power
            )
        return ReplayBuffer(replay.capacity)

    def _counts(self) -> Metrics:
        counts: Metrics = {"PolicyUpdates": self._updates, "ReplaySteps": self._steps}
        is_falling = self._rates.schedule != "constant"
        return counts | (
            {"LearningRate": self._rates.rate_at(self._progress)} if is_falling else {}
        )

    @property
    def _progress(self) -> int:
        """What the run's budget counts."""
        return self._updates if self._is_offline else self._steps

    def _due(self) -> float:
        """The updates that the steps so far have earned."""
        return (self._steps - self._settings.warm_up) * self._settings.updates_per_step

    def _demand(self) -> Demand:
        if self._is_offline:
            return "ready"
        unit = self._updates_per_call
        return demand(self._updates, self._due(), unit, 2 * unit, self._workers)

    def _update(self) -> Metrics:
        rng = stream(self._seed, "replay", self._updates)
        indices, data = self._draw((self._updates_per_call, self._settings.minibatch_size), rng)
        if offset := self.train_state.reward_offset:
            data["rewards"] = centered_rewards(data, offset, self._discount, self._n_steps)
        update = self.train_state.update(self._for_algo(data | self._scales()), rng)
        if indices is not None and update.errors is not None:
            self._replay.update_priorities(indices, update.errors)
        self._updates += self._updates_per_call
        return update.metrics

    def _scales(self) -> Tree:
        """What a `ReplayAlgo` takes beside the minibatches."""
        factor = self._rates.rate_factor(self._progress)
        return {"reward_scale": self.train_state.reward_scale, "rate_factor": factor}

    def _for_algo(self, minibatches: Tree) -> object:
        return minibatches

    def _draw(self, shape: tuple[int, int], rng: np.random.Generator) -> tuple[Any, Any]:
        """The indices whose priorities to update, if any, and the minibatches."""
        indices, rows = self._replay.draw(shape, rng)
        if most := self._settings.random_shift:
            shifted = (
                packed_images(self._spec.images) or self._spec.images
            )  # not a grid beside them
            for name in sorted(rows.keys() & {"observations", "next_observations"}):
                rows[name] = randomly_shifted(rows[name], shifted, most, rng)
        return indices, rows

    def _transitions(self, batch: Trajectories) -> Tree:
        rows = n_step_transitions(batch, self._n_steps, self._discount)
        return rows | {"actions": self._spec.encode(rows["actions"])}

    def state(self) -> Tree:
        return super().state() | {"buffer": self._replay.state(), "steps": self._steps}

    def restore(self, state: Tree) -> None:
        super().restore(state)
        self._replay.restore(state["buffer"])
        self._steps = int(state["steps"])

    def _store(self, batch: Trajectories) -> None:
        self.train_state.observe(batch, is_first=self._updates == 0)
        self.train_state.observe_rewards(batch)
        self._replay.add(rows := self._transitions(batch))
        self._steps += (count := len(rows["rewards"]))
        if "errors" in batch.extras:
            places = self._replay.newest(count)
            self._replay.update_priorities(places, batch.extras["errors"][count - len(places) :])


class ModelReplayStage(ReplayStage):
    """Makes no update before there is a model."""

    inputs = (EPISODES, MODEL)
    _model: Params

    def step(self, inbox: Inbox) -> Report:
        self._model = inbox[MODEL]
        return super().step(inbox)

    def _demand(self) -> Demand:
        return "idle" if self._model is None else super()._demand()
