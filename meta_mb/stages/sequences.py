"""Learning from replayed sequences."""

import warnings
from typing import Any

import numpy as np

from meta_mb.algos import SequenceAlgo
from meta_mb.buffers import BlockCutter, SequenceReplay
from meta_mb.core import Metrics, Trajectories, Tree
from meta_mb.core.seeds import stream
from meta_mb.stages.off_policy import ReplayStage
from meta_mb.workers.stage import Appetite


class SequenceStage(ReplayStage):
    """Cuts the steps that arrive into blocks. It keeps what each update revises of its draw."""

    most_updates_a_call = 16
    _replay: SequenceReplay

    def __init__(self, algo: SequenceAlgo, settings: Any) -> None:
        super().__init__(algo, settings)
        replay, policy, self._algo = settings.replay, algo.policy, algo
        repeat = policy.settings.action_repeat
        self._cutter = BlockCutter(replay.block, algo.length, repeat, policy.blank_notes)

    def state(self) -> Tree:
        return super().state() | {"open": {"buffer": self._cutter.state()}}

    def restore(self, state: Tree) -> None:
        super().restore(state)
        self._cutter.restore(state.get("open", {}).get("buffer", {}))

    def _build_replay(self, algo: SequenceAlgo) -> SequenceReplay:
        powers = self._settings.priority_power, self._settings.correction_power
        return SequenceReplay(self._settings.capacity, algo.length, *powers)

    def _appetite(self) -> Appetite:
        return "idle" if self._replay.is_empty else super()._appetite()

    def _store(self, batch: Trajectories) -> None:
        trainee, blocks = self._trainee, self._cutter.cut(batch)
        trainee.observe(batch, is_first=self._updates == 0)
        self._steps += int(batch.valid.sum())
        scale = trainee.params["reward_scale"]
        largest = max((np.abs(block.entries["rewards"]).max() for block in blocks), default=0)
        if self._algo.settings.reward_scaling:
            scale = np.maximum(scale, largest)
        if largest / (scale[0] or 1) > (limit := self._algo.policy.settings.reward_limit):
            warnings.warn(
                f"rewards beyond ±{limit:g} are clipped; raise policy.reward_limit and "
                "policy.value_limit, or use algo.reward_scaling with a limit of 1",
                stacklevel=1,
            )
        trainee.params = trainee.params | {"steps": np.array([self._steps]), "reward_scale": scale}
        for block in blocks:
            self._replay.store(block, self._algo.first_errors(trainee.params, block.entries))

    def _update(self) -> Metrics:
        rng = stream(self._seed, "replay", self._updates)
        starts, batch = self._draw((self._updates_a_call, self._settings.minibatch_size), rng)
        update = self._trainee.update(batch, rng)
        self._replay.revise(batch["places"], update.notes or {})
        if update.errors is not None:
            self._replay.note_errors(starts, update.errors)
        self._updates += self._updates_a_call
        return update.metrics
