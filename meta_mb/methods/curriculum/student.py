"""Distilling an advised policy's experience into a student that gets no advice."""

import numpy as np

from meta_mb.algos.behavior_cloning import BehaviorCloning
from meta_mb.buffers.ring import RingBuffer
from meta_mb.core import Metrics, Params, Trajectories, Tree
from meta_mb.environments.advice import TEACHER_ACTION
from meta_mb.methods.curriculum.config import CurriculumSettings
from meta_mb.methods.curriculum.policy import AdvisedPolicy
from meta_mb.networks.transforms import log_softmax


class Student:
    """Keeps the newest rows with their advice blanked, and clones the teacher's actions on them.

    The rows are the advised policy's, so they hold its mistakes and the way back from each. A
    row that begins within an episode is replayed from a zero hidden state.
    """

    def __init__(
        self, policy: AdvisedPolicy, settings: CurriculumSettings, rng: np.random.Generator
    ) -> None:
        self._policy, self._settings = policy, settings.distillation
        self._cloning = BehaviorCloning(policy, settings.distillation)
        self.params = policy.init(rng)
        self._adam = self._cloning.init(self.params)
        length = settings.sampling.segment or settings.step_limits.rollout or policy.spec.horizon
        self._rows = RingBuffer(max(1, settings.distillation.capacity // length))

    def learn(self, batch: Trajectories, scaling: Params, rng: np.random.Generator) -> Metrics:
        """Store a batch, and make the updates that the replay ratio allows."""
        self._store(batch)
        count = int(np.ceil(self._settings.replays * batch.valid.shape[1]))
        if not (count and len(self._rows)):
            return {}
        mean, scale = scaling["obs_mean"], scaling["obs_scale"]
        self.params = self._policy.with_scaling(self.params, mean, scale)
        rows = self._rows.rows(rng.integers(len(self._rows), size=(1, count)))
        obs, ends, unused = rows["observations"], rows["ends"], np.zeros(rows["ends"].shape, bool)
        drawn = Trajectories(
            obs, unused, unused, unused, ends, ends, rows["valid"], {"sample": rows["sample"]}
        )
        self.params, self._adam, metrics, *_ = self._cloning.update(
            self.params, self._adam, drawn, rng
        )
        return metrics

    def state(self) -> Tree:
        return {"params": self.params, "adam": self._adam, "buffer": self._rows.state()}

    def restore(self, state: Tree) -> None:
        self.params, self._adam = state["params"], state["adam"]
        self._rows.restore(state["buffer"])

    def _store(self, batch: Trajectories) -> None:
        extras, size = batch.extras, self._policy.spec.action_size
        if f"info.{TEACHER_ACTION}.0" not in extras:
            return
        actions = np.stack([extras[f"info.{TEACHER_ACTION}.{i}"] for i in range(size)], axis=-1)
        valid = batch.valid & ~np.isnan(actions[..., 0])
        if self._settings.target == "teacher":
            targets = self._cloning.samples(np.nan_to_num(actions))
        elif "logits" in extras:
            targets = np.exp(log_softmax(extras["logits"]))
        else:
            targets = extras["mean"]
        obs = batch.observations.copy()
        obs[..., self._policy.advice] = 0
        ends = batch.terminated | batch.truncated
        columns = {"observations": obs, "sample": targets, "valid": valid, "ends": ends}
        self._rows.add({name: x[valid.any(axis=-1)] for name, x in columns.items()})
