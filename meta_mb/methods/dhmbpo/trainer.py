"""DHMBPO (Kubo et al. 2025): long rollouts choose the states, and short ones give the gradients."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import cached_property, partial

import numpy as np

from meta_mb.algos import Algo
from meta_mb.buffers.ring import RingBuffer
from meta_mb.core import Metrics, Params, Trajectories, Tree
from meta_mb.core.arrays import repeat, to_numpy
from meta_mb.core.seeds import stream
from meta_mb.dynamics.impulses import IGNORED_SCALE
from meta_mb.methods.dhmbpo import DHMBPO_METHOD
from meta_mb.methods.dhmbpo.algo import DHMBPO
from meta_mb.methods.dhmbpo.averaging import ACTOR, moving_average
from meta_mb.methods.dhmbpo.collect import ActorCollectStage
from meta_mb.methods.dhmbpo.config import DHMBPORunSettings
from meta_mb.methods.dhmbpo.model_check import CheckedFitStage
from meta_mb.samplers.model_sampler import ModelSampler
from meta_mb.stages.channels import POLICY
from meta_mb.stages.off_policy import ModelReplayStage
from meta_mb.trainers.model_based import ModelReplayTrainer
from meta_mb.workers import Channel, Inbox, Report, Stage, StageFactory


class DoubleHorizonStage(ModelReplayStage):
    """Before each call of the algorithm, imagines distribution rollouts from real states.

    Their states are nearer to the current policy's than replay's are. Updates start from those.
    """

    outputs = (POLICY, ACTOR)

    def __init__(self, sampler: ModelSampler, algo: Algo, settings: DHMBPORunSettings) -> None:
        super().__init__(algo, settings)
        self._sampler, self._rollouts = sampler, settings.distribution.rollouts
        self._imagined = RingBuffer(settings.distribution.capacity)
        self._updates_per_call = settings.distribution.every
        self._averaged_updates = settings.algo.averaged_updates
        self._acting_names = list(algo.policy.init(np.random.default_rng(0)))
        self._average: Params = {}

    def opening(self) -> Mapping[Channel, Tree]:
        params = self.train_state.params
        return {POLICY: params | self._average, ACTOR: params}

    def step(self, inbox: Inbox) -> Report:
        report = super().step(inbox)
        self._ignore_impulses()
        return dataclasses.replace(report, messages=self.opening()) if report.messages else report

    def state(self) -> Tree:
        imagined = {"buffer": self._imagined.state()}
        return super().state() | {"imagined": imagined, "average": self._average}

    def restore(self, state: Tree) -> None:
        super().restore(state)
        self._imagined.restore(state["imagined"]["buffer"])
        self._average = state.get("average", {})

    def _due(self) -> float:
        """The warm-up's steps earn updates too, once it is over."""
        is_warm = self._steps >= self._settings.warm_up
        return is_warm * self._steps * self._settings.updates_per_step

    def _transitions(self, batch: Trajectories) -> Tree:
        names = ("observations", "rewards", "terminated")
        return {name: np.float32(getattr(batch, name)[batch.valid]) for name in names}

    def _ignore_impulses(self) -> None:
        """What is not imagined must not be acted on. New data or a new model may undo this."""
        if self._model and "ignored" in self._model:
            params = self.train_state.params
            scale = np.where(self._model["ignored"][0] > 0, IGNORED_SCALE, params["obs_scale"])
            self.train_state.params = params | {"obs_scale": np.float32(scale)}

    def _update(self) -> Metrics:
        rng = stream(self._seed, "replay", self._updates)
        self._ignore_impulses()
        self._imagined.add({"observations": self._distribution_rollouts(rng)})
        shape = self._updates_per_call, self._settings.minibatch_size
        batch = {
            "observations": rng.choice(self._imagined["observations"], shape),
            "model": self._model,
            "terminates": self._replay["terminated"].any(),
            **self._scales(),
        }
        self._updates += self._updates_per_call
        update = self.train_state.update(batch, rng)
        newest = {name: update.params[name] for name in self._acting_names}
        self._average = moving_average(
            self._average, newest, self._updates_per_call, self._updates, self._averaged_updates
        )
        return update.metrics

    def _starts(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(self._replay["observations"], count)

    def _distribution_rollouts(self, rng: np.random.Generator) -> np.ndarray:
        """Some real states, and those that the policy reaches from them without terminating."""
        starts = self._starts(self._rollouts, rng)[None]
        batch = self._sampler.sample(repeat(self.train_state.params, 1), self._model, starts, rng)
        batch = Trajectories.from_tree(to_numpy(batch.to_tree()))
        return np.concatenate([starts[0], batch.next_observations[batch.valid & ~batch.terminated]])


class DHMBPOTrainer(ModelReplayTrainer):
    method = DHMBPO_METHOD
    settings: DHMBPORunSettings

    def build_algo(self) -> Algo:
        return DHMBPO(self.policy, self.model, self.settings.algo, self.networks)

    def collecting(self) -> Callable[..., Stage]:
        return partial(ActorCollectStage, self.env, self.policy, self.settings)

    def learning(self) -> StageFactory:
        return partial(DoubleHorizonStage, self._sampler, self.algo, self.settings)

    def stages(self) -> Mapping[str, StageFactory]:
        return {**super().stages(), "fit": partial(CheckedFitStage, self._sampler, self.settings)}

    @cached_property
    def _sampler(self) -> ModelSampler:
        """One for both stages, so that an inline run compiles it once."""
        horizon = min(self.settings.distribution.horizon, self.env.spec.horizon)
        return ModelSampler(self.model, self.algo.policy, horizon, "per_step")
