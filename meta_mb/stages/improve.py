"""Improving the policy inside the model."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from meta_mb.algos import Algo, Update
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

Gathered = tuple[Any, Trajectories, dict[Channel, Tree]]
"""What the algorithm learns from, the batch to report on, and further messages."""


class _Result(NamedTuple):
    update: Update
    batch: Trajectories
    messages: dict[Channel, Tree]

    @property
    def imagined_return(self) -> float:
        return float(self.batch.episode_returns().mean())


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
        self._starts = StartStates(self._settings.recent_states, self._settings.recent_start_share)
        self._moments = Moments.empty(algo.policy.spec.observation_size)
        self._params = algo.policy.init(stream(self._seed, "policy"))
        self._algo_state = algo.init(self._params)
        self._updates = self._restarts = 0

    def opening(self) -> Mapping[Channel, Tree]:
        return {POLICY: self._params}

    def step(self, inbox: Inbox) -> Report:
        for message in inbox[EPISODES]:
            self._take_in(Trajectories.from_tree(message))
        if inbox[MODEL] is None:
            return Report()
        rng = stream(self._seed, "improve", self._updates)
        result = self._improve(self._params, self._algo_state, inbox[MODEL], rng, self._updates)
        self._updates += 1
        number, rest = divmod(self._updates, self._settings.rival_gap)
        if not rest and number <= self._settings.rivals:
            rival = self._train_rival(inbox[MODEL], stream(self._seed, "rival", number))
            if rival.imagined_return > result.imagined_return:
                result, self._restarts = rival, self._restarts + 1
        self._params, self._algo_state, samples = result.update
        return Report(
            messages={POLICY: self._params, **result.messages},
            metrics={
                "ImaginedReturn": result.imagined_return,
                "PolicyStd": float(np.exp(result.batch.extras["log_std"][:, :, 0]).mean()),
                "PolicyUpdates": self._updates,
                "PolicyRestarts": self._restarts,
            },
            samples=samples,
        )

    def state(self) -> Tree:
        return {
            "params": self._params,
            "algo": self._algo_state,
            "buffer": self._starts.state(),
            "moments": self._moments._asdict(),
            "updates": self._updates,
            "restarts": self._restarts,
        }

    def restore(self, state: Tree) -> None:
        self._params, self._algo_state = state["params"], state.get("algo", {})
        self._starts.restore(state["buffer"])
        self._moments = Moments(**state["moments"])
        self._updates, self._restarts = int(state["updates"]), int(state["restarts"])

    def _improve(
        self, params: Params, state: Tree, model: Params, rng: np.random.Generator, turn: int
    ) -> _Result:
        tasks = self._settings.tasks

        def imagine(each: Params, rollouts: int) -> Trajectories:
            starts = self._starts.draw(tasks, rollouts, rng)
            # Tasks go on through the members, so that all are used even if tasks are fewer.
            batch = self._sampler.sample(each, model, starts, rng, turn * tasks)
            return self._processor.process(batch)

        data, last, messages = self._gather(params, imagine)
        return _Result(self._algo.update(params, state, data), last, messages)

    def _train_rival(self, model: Params, rng: np.random.Generator) -> _Result:
        """Train a new policy from scratch.

        The first, poor models can lead a policy into a dead end that no small step leaves, such
        as a cheetah on its back. A new policy in a model that has seen the dead end avoids it.
        """
        params = self._algo.policy.init(rng)
        if self._scaling != "none":
            moments = self._moments
            params = self._algo.policy.with_scaling(params, moments.mean, moments.scale())
        state = self._algo.init(params)
        for turn in range(self._settings.rival_steps):
            result = self._improve(params, state, model, rng, turn)
            params, state, _ = result.update
        return result

    def _gather(self, params: Params, imagine: Imagine) -> Gathered:
        batch = imagine(repeat(params, self._settings.tasks), self._settings.rollouts)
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

    def _gather(self, params: Params, imagine: Imagine) -> Gathered:
        adaptation, rollouts = self._algo.adaptation, self._settings.rollouts
        steps, inner_rollouts = adaptation.settings.steps, adaptation.settings.rollouts or rollouts
        batches, adapted = adaptation.run(
            params,
            self._settings.tasks,
            lambda each, step: imagine(each, inner_rollouts if step < steps else rollouts),
        )
        policies = {"before": params, "after": adapted, "steps": steps}
        return batches, batches[-1], {ADAPTED: policies}
