"""Improving the policy inside the model."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from meta_mb.algos import Algo
from meta_mb.buffers import StartStates
from meta_mb.core import Params, Trajectories, Tree
from meta_mb.core.arrays import repeat
from meta_mb.core.seeds import stream
from meta_mb.core.settings import ModelBasedSettings
from meta_mb.meta_algos import MetaAlgo
from meta_mb.networks.moments import Moments
from meta_mb.samplers import ModelSampler, SampleProcessor
from meta_mb.stages.channels import ADAPTED, EPISODES, MODEL, POLICY
from meta_mb.workers import Channel, Inbox, Report, Stage

Imagine = Callable[[Params, int], Trajectories]
"""From per-task policy parameters and a count of rollouts to a processed batch."""


class ImproveStage(Stage):
    """A step imagines one batch in the latest model and updates the policy on it."""

    inputs = (EPISODES, MODEL)
    outputs: tuple[Channel, ...] = (POLICY,)

    def __init__(
        self,
        sampler: ModelSampler,
        processor: SampleProcessor,
        algo: Algo,
        settings: ModelBasedSettings,
    ) -> None:
        self._sampler, self._processor, self._algo = sampler, processor, algo
        self._settings, self._seed = settings.improve, settings.seed
        self._scaling = settings.policy.observation_scaling
        self._params = algo.policy.init(stream(self._seed, "policy"))
        self._algo_state = algo.init(self._params)
        self._starts = StartStates(self._settings.recent_states, self._settings.recent_start_share)
        self._moments = Moments.empty(algo.policy.spec.observation_size)
        self._updates = 0

    def opening(self) -> Mapping[Channel, Tree]:
        return {POLICY: self._params}

    def step(self, inbox: Inbox) -> Report:
        for message in inbox[EPISODES]:
            self._take_in(Trajectories.from_tree(message))
        if inbox[MODEL] is None:
            return Report()
        rng, tasks = stream(self._seed, "improve", self._updates), self._settings.tasks

        def imagine(params: Params, rollouts: int) -> Trajectories:
            starts = self._starts.draw(tasks, rollouts, rng)
            # Tasks go on through the members, so that all are used even if tasks are fewer.
            batch = self._sampler.sample(params, inbox[MODEL], starts, rng, self._updates * tasks)
            return self._processor.process(batch)

        data, last, messages = self._gather(imagine)
        self._params, self._algo_state, metrics = self._algo.update(
            self._params, self._algo_state, data
        )
        self._updates += 1
        return Report(
            messages={POLICY: self._params, **messages},
            metrics={
                "ImaginedReturn": float(last.episode_returns().mean()),
                "PolicyStd": float(np.exp(last.extras["log_std"][:, :, 0]).mean()),
                "PolicyUpdates": self._updates,
            },
            samples=metrics,
        )

    def state(self) -> Tree:
        return {
            "params": self._params,
            "algo": self._algo_state,
            "buffer": self._starts.state(),
            "moments": self._moments._asdict(),
            "updates": self._updates,
        }

    def restore(self, state: Tree) -> None:
        self._params, self._algo_state = state["params"], state.get("algo", {})
        self._starts.restore(state["buffer"])
        self._moments = Moments(**state["moments"])
        self._updates = int(state["updates"])

    def _gather(self, imagine: Imagine) -> tuple[Any, Trajectories, dict[Channel, Tree]]:
        """What the algorithm learns from, the batch to report on, and further messages."""
        batch = imagine(repeat(self._params, self._settings.tasks), self._settings.rollouts)
        return batch, batch, {}

    def _take_in(self, batch: Trajectories) -> None:
        self._starts.add(batch)
        if self._scaling == "running" or (self._scaling == "first" and self._updates == 0):
            self._moments = self._moments.including(batch.observations[batch.valid])
            policy = self._algo.policy
            rescale = policy.rescaled if self._updates else policy.with_scaling
            self._params = rescale(self._params, self._moments.mean, self._moments.scale())


class MetaImproveStage(ImproveStage):
    """A step is a meta-step: imagine, adapt to each task's member, imagine again, update."""

    outputs = (POLICY, ADAPTED)
    _algo: MetaAlgo

    def _gather(self, imagine: Imagine) -> tuple[Any, Trajectories, dict[Channel, Tree]]:
        adaptation, rollouts = self._algo.adaptation, self._settings.rollouts
        steps, inner_rollouts = adaptation.settings.steps, adaptation.settings.rollouts or rollouts
        batches, adapted = adaptation.run(
            self._params,
            self._settings.tasks,
            lambda params, step: imagine(params, inner_rollouts if step < steps else rollouts),
        )
        policies = {"before": self._params, "after": adapted, "steps": steps}
        return batches, batches[-1], {ADAPTED: policies}
