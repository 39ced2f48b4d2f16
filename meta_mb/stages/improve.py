"""Dyna-style policy improvement, on rollouts imagined in the model."""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from meta_mb.algos import Algo
from meta_mb.buffers.starts import StartStates
from meta_mb.core import Params, Trajectories, Tree
from meta_mb.core.arrays import repeat
from meta_mb.core.seeds import stream
from meta_mb.core.settings import ModelBasedSettings, ModelGradientSettings
from meta_mb.samplers.model_sampler import ModelSampler, diverged
from meta_mb.samplers.processor import SampleProcessor
from meta_mb.stages.channels import EPISODES, MODEL, POLICY
from meta_mb.stages.rate_limiter import demand
from meta_mb.stages.summaries import exploration
from meta_mb.stages.train_state import LearnerStage, TrainState
from meta_mb.workers import Channel, Inbox, Report
from meta_mb.workers.stage import Demand

Imagine = Callable[[Params, np.ndarray], Trajectories]
"""From per-task policy parameters and start states to rollouts."""

Imagined = tuple[Any, Trajectories, dict[Channel, Tree]]
"""What the algorithm learns from, the batch to report on, and further messages."""


class ImproveStage(LearnerStage):
    """A step imagines one batch in the latest model and updates the policy on it."""

    inputs = (EPISODES, MODEL)
    alike = False  # whether all tasks get the same noise

    def __init__(self, sampler: ModelSampler, algo: Algo, settings: ModelBasedSettings) -> None:
        self._sampler, self._algo = sampler, algo
        self._run, self._settings = settings, settings.improve
        self._scaling = settings.policy.observation_scaling
        super().__init__(algo, self._scaling, settings.seed)
        self._starts = StartStates(self._settings.recent_states, self._settings.recent_start_share)
        self._restarts = self._episodes = self._diverged = self._time_limit = 0

    def step(self, inbox: Inbox) -> Report:
        for batch in map(Trajectories.from_tree, inbox[EPISODES]):
            self._starts.add(batch)
            self._follow_time_limit(int(batch.extras.get("time_limit", 0)))
            self._episodes += batch.episode_count()
            self.train_state.observe(batch, is_first=self._updates == 0)
        if inbox[MODEL] is None or not self._episodes or self._demand() == "idle":
            return Report(demand="idle")
        rng = stream(self._seed, "improve", self._updates)
        report = self._improve(self.train_state, inbox[MODEL], rng, self._updates)
        self._updates += 1
        number, rest = divmod(self._updates, self._settings.rival_gap)
        if not rest and number <= self._settings.rivals:
            report = self._try_restart(report, inbox[MODEL], stream(self._seed, "rival", number))
        counts = {"PolicyUpdates": self._updates, "PolicyRestarts": self._restarts}
        counts["DivergedRollouts"] = self._diverged
        return dataclasses.replace(report, metrics=report.metrics | counts, demand=self._demand())

    def state(self) -> Tree:
        counts = {"restarts": self._restarts, "episodes": self._episodes}
        counts |= {"diverged": self._diverged, "time_limit": self._time_limit}
        return super().state() | {"buffer": self._starts.state(), **counts}

    def restore(self, state: Tree) -> None:
        super().restore(state)
        self._starts.restore(state["buffer"])
        self._restarts = int(state["restarts"])
        self._episodes, self._diverged = int(state["episodes"]), int(state["diverged"])
        self._follow_time_limit(int(state["time_limit"]))

    def _follow_time_limit(self, steps: int) -> None:
        """Imagined episodes last as long as real ones turn out to, unless the settings say."""
        if steps > self._time_limit and self._settings.horizon is None:
            self._time_limit, self._sampler = steps, self._sampler.with_horizon(steps)

    def _demand(self) -> Demand:
        run = self._run
        if not run.is_async:
            return "ready"
        iterations = self._episodes / (run.collect.episodes * run.collect.rounds)
        steps = run.improve.steps_at(int(iterations))
        return demand(self._updates, iterations * steps, 1, steps, run.workers)

    def _improve(
        self, train_state: TrainState, model: Params, rng: np.random.Generator, turn: int
    ) -> Report:
        def imagine(each: Params, starts: np.ndarray) -> Trajectories:
            # Tasks go on through the members, so that all are used even if tasks are fewer.
            batch = self._sampler.sample(each, model, starts, rng, turn * len(starts), self.alike)
            self._diverged += int(diverged(batch).sum())
            return batch

        data, last, messages = self._gather(train_state.params, imagine, rng)
        samples = train_state.update(data, rng).metrics
        metrics = {"ImaginedReturn": float(last.episode_returns().mean()), **exploration(last)}
        return Report({POLICY: train_state.params, **messages}, metrics, samples)

    def _try_restart(self, report: Report, model: Params, rng: np.random.Generator) -> Report:
        """A random restart: train a rival from scratch, and keep it if it imagines more return.

        The first, poor models can lead a policy into a dead end that no small step leaves, such
        as a cheetah on its back. A new policy in a model that has seen the dead end avoids it.
        """
        rival = TrainState(self._algo, self._scaling, rng, self.train_state.moments)
        for turn in range(self._settings.rival_steps):
            rival_report = self._improve(rival, model, rng, turn)
        if rival_report.metrics["ImaginedReturn"] <= report.metrics["ImaginedReturn"]:
            return report
        self.train_state, self._restarts = rival, self._restarts + 1
        return rival_report

    @abstractmethod
    def _gather(self, params: Params, imagine: Imagine, rng: np.random.Generator) -> Imagined:
        """Imagine what one update needs."""


class GradientImproveStage(ImproveStage):
    """The batch is groups of rollouts with their advantages."""

    def __init__(
        self,
        sampler: ModelSampler,
        processor: SampleProcessor,
        algo: Algo,
        settings: ModelGradientSettings,
    ) -> None:
        super().__init__(sampler, algo, settings)
        self._processor, self._tasks = processor, settings.improve.tasks
        self._rollouts = settings.improve.rollouts

    def _gather(self, params: Params, imagine: Imagine, rng: np.random.Generator) -> Imagined:
        batch = self._processed(imagine, repeat(params, self._tasks), self._rollouts, rng)
        return batch, batch, {}

    def _processed(
        self, imagine: Imagine, each: Params, rollouts: int, rng: np.random.Generator
    ) -> Trajectories:
        return self._processor.process(imagine(each, self._starts.draw(self._tasks, rollouts, rng)))
