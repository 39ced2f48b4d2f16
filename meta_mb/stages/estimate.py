"""Estimating a policy's return in the learned model, where there is no environment."""

from typing import Any

import numpy as np

from meta_mb.core import Params, Trajectories, Tree
from meta_mb.core.arrays import leading_size
from meta_mb.core.seeds import stream
from meta_mb.core.settings import RunSettings
from meta_mb.dynamics.model import DynamicsModel, transitions_of
from meta_mb.networks.context import CONTEXT
from meta_mb.ops import jit
from meta_mb.policies import Policy
from meta_mb.stages.channels import EPISODES, MODEL, POLICY
from meta_mb.workers import Inbox, Report, Stage

_MOST_STARTS, _LEAST_STARTS = 1000, 5


class EstimateStage(Stage):
    """A step imagines deterministic episodes from the data's starts, and logs `EstimatedReturn`.

    It errs where the model does, and a policy that was trained in the model seeks those places.
    After a rollout has left the data, each step counts as the data's worst.
    """

    def __init__(self, model: DynamicsModel | None, policy: Policy, settings: RunSettings) -> None:
        self._model, self._policy, self._settings = model, policy, settings
        self._starts = np.zeros((0, policy.spec.observation_size), np.float32)
        self._rewards = np.zeros(3)  # the data's mean return, its least reward and their range
        self.inputs = (EPISODES, POLICY, MODEL) if model else ()
        self._step: Any = model and jit(model.step)

    def step(self, inbox: Inbox) -> Report:
        if self._model is None:
            return Report()
        for batch in map(Trajectories.from_tree, inbox[EPISODES]):
            self._read(batch)
        data_return, _, spread = self._rewards
        if inbox[MODEL] is None or not spread:
            return Report()
        estimate = self._estimate(inbox[MODEL], inbox[POLICY])
        return Report(metrics={"EstimatedReturn": estimate, "DataReturn": float(data_return)})

    def state(self) -> Tree:
        return {"starts": self._starts, "rewards": self._rewards}

    def restore(self, state: Tree) -> None:
        self._starts, self._rewards = state["starts"], state["rewards"]

    def _read(self, batch: Trajectories) -> None:
        """A log of few, long episodes is cut into pieces of the horizon's length."""
        data, horizon = transitions_of(batch), self._policy.spec.horizon
        rewards, rows = data["rewards"], np.arange(len(data["rewards"]))
        begins = (rows - np.maximum.accumulate(rows * data["begins"])) % horizon == 0
        starts = data["observations"][begins if begins.sum() >= _LEAST_STARTS else rows]
        self._starts = starts[:: 1 + len(starts) // _MOST_STARTS].astype(np.float32)
        ends = data["terminated"].any()
        mean = (
            rewards.sum(dtype=float) / begins.sum() if ends else rewards.mean(dtype=float) * horizon
        )
        least = min(rewards.min(), 0) if ends else rewards.min()
        self._rewards = np.array([mean, least, np.ptp(rewards) or float(ends)])

    def _estimate(self, model_params: Params, params: Params) -> float:
        assert self._model is not None
        policy, members, size = (
            self._policy,
            self._model.elites(model_params),
            self._starts.shape[1],
        )
        rng, count = stream(self._settings.seed, "estimate"), leading_size(members)
        shape = (
            count,
            -(-max(1, self._settings.evaluation.episodes) * (1 if policy.plans else 10) // count),
        )
        obs, state = rng.choice(self._starts, np.prod(shape)), None
        hidden = np.zeros(
            (len(obs), self._model.memory_size + self._model.context_size), np.float32
        )
        returns, (alive, lost) = (
            np.zeros(len(obs)),
            np.outer([True, False], np.ones(len(obs), bool)),
        )
        for _ in range(policy.spec.horizon):
            actions, extras, state = policy.step(
                params, obs, state, policy.noise((len(obs),), None)
            )
            inputs = (
                np.c_[obs, extras.get(CONTEXT, hidden)],
                actions,
                rng.standard_normal(obs.shape),
            )
            outputs = self._step(members, *(np.float32(x).reshape(*shape, -1) for x in inputs))
            following, rewards, ends = (np.reshape(x, (len(obs), *x.shape[2:])) for x in outputs)
            lost |= alive & ~np.isfinite(rewards + following.sum(axis=1))
            returns += np.where(lost, self._rewards[1], np.where(alive, rewards, 0))
            alive &= ~lost & ~ends
            obs, hidden = np.split(
                np.where(alive[:, None], following, np.c_[obs, hidden]), [size], 1
            )
            if state is not None:
                state = policy.with_reward(state, np.where(alive, rewards, 0))
        return float(returns.mean())
