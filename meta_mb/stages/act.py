"""Gathering transitions for replay."""

from typing import Any

import numpy as np

from meta_mb.buffers.replay import n_step_transitions
from meta_mb.core import Params, Trajectories, Tree
from meta_mb.core.seeds import stream
from meta_mb.environments import Environment
from meta_mb.policies import Policy
from meta_mb.policies.critics import TwinCritics
from meta_mb.samplers import build_stream
from meta_mb.stages.channels import EPISODES, POLICY
from meta_mb.stages.summaries import episode_samples
from meta_mb.workers import Inbox, Report, Stage


class ActStage(Stage):
    """A step is one batch of segments: random during the warm-up, then from the latest policy.

    An actor that runs freely also sends each transition's first priority, as in Ape-X.

    Args:
        number: Of the data worker. Each has its own random stream.
    """

    inputs = (POLICY,)
    outputs = (EPISODES,)
    sends: tuple[str, ...] = ()
    """The extras that the learner needs."""

    def __init__(self, env: Environment, policy: Policy, settings: Any, number: int = 0) -> None:
        self._stream = build_stream(env, policy, settings.sampling)
        self._policy, self._settings, self._number = policy, settings, number
        self._warm_up = 0 if settings.starts_informed else settings.replay.warm_up
        self._steps = self._batches = 0

    def step(self, inbox: Inbox) -> Report:
        settings, params = self._settings, inbox[POLICY]
        workers = settings.workers.data_workers
        is_warm = self._steps * workers >= self._warm_up
        rng = stream(settings.seed, "collect", self._batches * workers + self._number)
        experience = self._stream.sample(params if is_warm else None, rng)
        batch = experience.batch._replace(extras={})
        self._steps, self._batches = self._steps + int(batch.valid.sum()), self._batches + 1
        extras = self._extras(experience.batch, params)
        messages = {EPISODES: batch._replace(extras=extras).to_tree()} if batch.valid.any() else {}
        return Report(messages, samples=episode_samples(experience), real=[batch])

    def skip(self, batches: int, steps: int) -> None:
        self._batches += batches
        self._steps += steps // self._settings.workers.data_workers

    def state(self) -> Tree:
        return {"steps": self._steps, "batches": self._batches, "stream": self._stream.state()}

    def restore(self, state: Tree) -> None:
        self._steps, self._batches = int(state["steps"]), int(state["batches"])
        self._stream.restore(state.get("stream", {}))

    def _extras(self, batch: Trajectories, params: Params) -> dict[str, np.ndarray]:
        extras = {name: x for name, x in batch.extras.items() if name in self.sends}
        if self._settings.runs_freely and self._settings.replay.priority_power:
            extras["errors"] = self._errors(batch, params)
        return extras

    def _errors(self, batch: Trajectories, params: Params) -> np.ndarray:
        """The critics' n-step errors, against their own value of the policy's likeliest action."""
        settings, spec = self._settings, self._policy.spec
        rows = n_step_transitions(batch, settings.replay.n_steps, settings.algo.discount)
        critics, next_obs = (
            TwinCritics(self._policy, settings.algo.hidden_sizes),
            rows["next_observations"],
        )
        next_actions, _ = self._policy.act(params, next_obs, 0)
        later = critics(params, next_obs, spec.encode(next_actions)).min(axis=0)
        wanted = rows["rewards"] / params.get("reward_scale", 1) + rows["discounts"] * later
        values = critics(params, rows["observations"], spec.encode(rows["actions"]))
        return np.abs(values - wanted).mean(axis=0)


class TracedActStage(ActStage):
    """Also sends each sample and its distribution, for importance weights."""

    sends = ("sample", "mean", "log_std")


class LatentActStage(ActStage):
    """Sends a `LatentPolicy`'s notes, and takes new weights only at an interval.

    The untrained policy explores during the warm-up, as it alone knows to repeat its actions.
    """

    def __init__(self, env: Environment, policy: Policy, settings: Any, number: int = 0) -> None:
        super().__init__(env, policy, settings, number)
        self._warm_up, self._held = 0, Params()

    def step(self, inbox: Inbox) -> Report:
        newest, interval = inbox[POLICY], self._settings.replay.refresh_every
        if not self._held or newest["updates"] - self._held["updates"] >= interval:
            self._held = newest
        return super().step({POLICY: self._held})

    def state(self) -> Tree:
        return super().state() | {"held": self._held}

    def restore(self, state: Tree) -> None:
        super().restore(state)
        self._held = state.get("held", {})

    def _extras(self, batch: Trajectories, params: Params) -> dict[str, np.ndarray]:
        notes = {
            k: x for k, x in batch.extras.items() if not k.startswith(("info.", "first_state"))
        }
        lanes = np.arange(batch.valid.shape[1])[None] % self._stream.lanes
        return notes | {"lane": lanes * self._settings.workers.data_workers + self._number}
