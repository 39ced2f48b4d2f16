"""Improving the policy inside the model."""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from meta_mb.algos import Algo, RandomSearch
from meta_mb.algos.search import Tried
from meta_mb.buffers import StartStates
from meta_mb.core import Params, Trajectories, Tree
from meta_mb.core.arrays import leading_size, repeat
from meta_mb.core.seeds import stream
from meta_mb.core.settings import ModelBasedSettings, ModelGradientSettings, SearchImproveSettings
from meta_mb.meta_algos import MetaAlgo
from meta_mb.samplers import ModelSampler, SampleProcessor
from meta_mb.samplers.model_sampler import diverged
from meta_mb.stages.channels import ADAPTED, EPISODES, MODEL, POLICY
from meta_mb.stages.limiter import appetite
from meta_mb.stages.summaries import exploration
from meta_mb.stages.trainee import Trainee
from meta_mb.workers import Channel, Inbox, Report, Stage
from meta_mb.workers.stage import Appetite

Imagine = Callable[[Params, np.ndarray], Trajectories]
"""From per-task policy parameters and start states to rollouts."""

Gathered = tuple[Any, Trajectories, dict[Channel, Tree]]
"""What the algorithm learns from, the batch to report on, and further messages."""


class ImproveStage(Stage):
    """A step imagines one batch in the latest model and updates the policy on it."""

    inputs = (EPISODES, MODEL)
    outputs: tuple[Channel, ...] = (POLICY,)

    alike = False

    def __init__(self, sampler: ModelSampler, algo: Algo, settings: ModelBasedSettings) -> None:
        self._sampler, self._algo = sampler, algo
        self._settings, self._seed = settings.improve, settings.seed
        self._scaling = settings.policy.observation_scaling
        self._starts = StartStates(self._settings.recent_states, self._settings.recent_start_share)
        self._trainee = Trainee(algo, self._scaling, stream(self._seed, "policy"))
        self._updates = self._restarts = self._episodes = self._diverged = self._time_limit = 0
        self._run = settings

    def opening(self) -> Mapping[Channel, Tree]:
        return {POLICY: self._trainee.params}

    def inherit(self, legacy: Tree) -> None:
        self._trainee.inherit(legacy)

    def step(self, inbox: Inbox) -> Report:
        for batch in map(Trajectories.from_tree, inbox[EPISODES]):
            self._starts.add(batch)
            self._follow_time_limit(int(batch.extras.get("time_limit", 0)))
            self._episodes += batch.episode_count()
            self._trainee.observe(batch, is_first=self._updates == 0)
        if inbox[MODEL] is None or not self._episodes or self._appetite() == "idle":
            return Report(appetite="idle")
        rng = stream(self._seed, "improve", self._updates)
        report = self._improve(self._trainee, inbox[MODEL], rng, self._updates)
        self._updates += 1
        number, rest = divmod(self._updates, self._settings.rival_gap)
        if not rest and number <= self._settings.rivals:
            report = self._challenge(report, inbox[MODEL], stream(self._seed, "rival", number))
        counts = {"PolicyUpdates": self._updates, "PolicyRestarts": self._restarts}
        counts["DivergedRollouts"] = self._diverged
        return dataclasses.replace(
            report, metrics=report.metrics | counts, appetite=self._appetite()
        )

    def state(self) -> Tree:
        counts = {"updates": self._updates, "restarts": self._restarts, "episodes": self._episodes}
        counts |= {"diverged": self._diverged, "time_limit": self._time_limit}
        return {"trainee": self._trainee.state(), "buffer": self._starts.state(), **counts}

    def restore(self, state: Tree) -> None:
        self._trainee.restore(state["trainee"])
        self._starts.restore(state["buffer"])
        self._updates, self._restarts = int(state["updates"]), int(state["restarts"])
        self._episodes, self._diverged = int(state["episodes"]), int(state["diverged"])
        self._follow_time_limit(int(state.get("time_limit", 0)))

    def _follow_time_limit(self, steps: int) -> None:
        """Imagined episodes last as long as real ones turn out to, unless the settings say."""
        if steps > self._time_limit and self._settings.horizon is None:
            self._time_limit, self._sampler = steps, self._sampler.with_horizon(steps)

    def _appetite(self) -> Appetite:
        run = self._run
        if not run.runs_freely:
            return "willing"
        iterations = self._episodes / (run.collect.episodes * run.collect.rounds)
        steps = run.improve.steps_at(int(iterations))
        return appetite(self._updates, iterations * steps, 1, steps, run.workers)

    def _improve(
        self, trainee: Trainee, model: Params, rng: np.random.Generator, turn: int
    ) -> Report:
        def imagine(each: Params, starts: np.ndarray) -> Trajectories:
            # Tasks go on through the members, so that all are used even if tasks are fewer.
            batch = self._sampler.sample(each, model, starts, rng, turn * len(starts), self.alike)
            self._diverged += int(diverged(batch).sum())
            return batch

        data, last, messages = self._gather(trainee.params, imagine, rng)
        samples = trainee.update(data, rng).metrics
        metrics = {"ImaginedReturn": float(last.episode_returns().mean()), **exploration(last)}
        return Report({POLICY: trainee.params, **messages}, metrics, samples)

    def _challenge(self, report: Report, model: Params, rng: np.random.Generator) -> Report:
        """Train a rival from scratch, and keep whichever policy imagines the higher return.

        The first, poor models can lead a policy into a dead end that no small step leaves, such
        as a cheetah on its back. A new policy in a model that has seen the dead end avoids it.
        """
        rival = Trainee(self._algo, self._scaling, rng, self._trainee.moments)
        for turn in range(self._settings.rival_steps):
            rivals_report = self._improve(rival, model, rng, turn)
        if rivals_report.metrics["ImaginedReturn"] <= report.metrics["ImaginedReturn"]:
            return report
        self._trainee, self._restarts = rival, self._restarts + 1
        return rivals_report

    @abstractmethod
    def _gather(self, params: Params, imagine: Imagine, rng: np.random.Generator) -> Gathered:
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

    def _gather(self, params: Params, imagine: Imagine, rng: np.random.Generator) -> Gathered:
        batch = self._processed(imagine, repeat(params, self._tasks), self._rollouts, rng)
        return batch, batch, {}

    def _processed(
        self, imagine: Imagine, each: Params, rollouts: int, rng: np.random.Generator
    ) -> Trajectories:
        return self._processor.process(imagine(each, self._starts.draw(self._tasks, rollouts, rng)))


class MetaImproveStage(GradientImproveStage):
    """A step is a meta-step: imagine, adapt to each task's member, imagine again, update."""

    outputs = (POLICY, ADAPTED)
    _algo: MetaAlgo

    def _gather(self, params: Params, imagine: Imagine, rng: np.random.Generator) -> Gathered:
        adaptation = self._algo.adaptation

        def sample(each: Params, step: int) -> Trajectories:
            return self._processed(imagine, each, adaptation.rollouts(step, self._rollouts), rng)

        batches, adapted = adaptation.run(params, self._tasks, sample)
        policies = {"before": params, "after": adapted, "steps": adaptation.settings.steps}
        return batches, batches[-1], {ADAPTED: policies}


class SearchImproveStage(ImproveStage):
    """Every perturbed policy runs from the same starts, in every member, with the same noise."""

    alike = True
    _algo: RandomSearch
    _settings: SearchImproveSettings

    def _gather(self, params: Params, imagine: Imagine, rng: np.random.Generator) -> Gathered:
        (directions, policies), model = self._algo.propose(params, rng), self._run.model
        members, count = min(model.members, model.elites or model.members), leading_size(policies)
        starts = self._starts.draw(1, self._algo.settings.episodes, rng)
        batch = imagine(policies, np.tile(starts, (count, members, 1)))
        scores = penalised_returns(batch, members, self._settings.disagreement_weight)
        lengths = np.sum(batch.valid, axis=-1).mean(axis=-1)
        tried = Tried(directions, scores.reshape(2, -1), lengths.reshape(2, -1))
        return tried, batch._replace(extras={}), {}


def penalised_returns(batch: Trajectories, members: int, weight: float) -> np.ndarray:
    """Each task's Σₜ (mean − weight · deviation) of the members' rewards, averaged over starts.

    A rollout that was cut earns the batch's worst reward from then on, so that cuts never pay.
    """
    rewards, valid = np.asarray(batch.rewards), np.asarray(batch.valid)
    rewards = np.where(diverged(batch)[..., None] & ~valid, rewards.min(), rewards)
    rewards = rewards.reshape(len(rewards), members, -1, rewards.shape[-1])
    return (rewards.mean(axis=1) - weight * rewards.std(axis=1)).sum(axis=-1).mean(axis=-1)
