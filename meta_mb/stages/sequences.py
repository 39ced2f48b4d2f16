"""Learning from replayed sequences."""

import warnings

import numpy as np

from meta_mb.algos.sequences import SequenceAlgo
from meta_mb.buffers.blocks import BlockCutter
from meta_mb.buffers.sequences import SequenceReplay
from meta_mb.core import Metrics, Trajectories, Tree
from meta_mb.core.seeds import stream
from meta_mb.core.settings import LatentRunSettings
from meta_mb.stages.off_policy import ReplayStage
from meta_mb.stages.reward_normalizer import reward_offset
from meta_mb.workers.stage import Demand


class SequenceStage(ReplayStage):
    """Cuts the steps that arrive into blocks. An update may revise the entries that it drew."""

    most_updates_a_call, most_image_updates_a_call = 16, 1
    _replay: SequenceReplay

    def __init__(self, algo: SequenceAlgo, settings: LatentRunSettings) -> None:
        replay, policy, self._algo = settings.replay, algo.policy, algo
        super().__init__(algo, settings)
        repeat = policy.settings.action_repeat
        self._cutter = BlockCutter(replay.block, algo.length, repeat, policy.blank_notes)

    def state(self) -> Tree:
        return super().state() | {"open": {"buffer": self._cutter.state()}}

    def restore(self, state: Tree) -> None:
        super().restore(state)
        self._cutter.restore(state["open"]["buffer"])

    def _build_replay(self) -> SequenceReplay:
        powers = self._settings.priority_power, self._settings.correction_power
        return SequenceReplay(self._settings.capacity, self._algo.length, *powers)

    def _demand(self) -> Demand:
        return "idle" if self._replay.is_empty else super()._demand()

    def _store(self, batch: Trajectories) -> None:
        train_state, blocks = self.train_state, self._cutter.cut(batch)
        train_state.observe(batch, is_first=self._updates == 0)
        offset, scale = (train_state.params[name] for name in ("reward_offset", "reward_scale"))
        # A repeated action's reward sums an unknown number of offsets, if a time limit cut it.
        if self._algo.settings.reward_scaling and self._algo.policy.settings.action_repeat == 1:
            before, offset = offset, reward_offset(offset, batch, is_first=not self._steps)
            scale = scale + np.abs(before) * (offset == 0)  # stored rewards get it back
        self._steps += int(batch.valid.sum())
        rewards = (block.entries["rewards"][:-1] - offset for block in blocks)
        largest = max((np.abs(x).max() for x in rewards), default=0)
        if self._algo.settings.reward_scaling:
            scale = np.maximum(scale, largest)
        if largest / (scale[0] or 1) > (limit := self._algo.policy.settings.reward_limit):
            warnings.warn(
                f"rewards beyond ±{limit:g} are clipped; raise policy.reward_limit and "
                "policy.value_limit, or use algo.reward_scaling with a limit of 1",
                stacklevel=1,
            )
        train_state.params = train_state.params | {
            "steps": np.array([self._steps]),
            "reward_offset": offset,
            "reward_scale": scale,
        }
        for block in blocks:
            self._replay.store(block, self._algo.first_errors(train_state.params, block.entries))

    def _update(self) -> Metrics:
        rng = stream(self._seed, "replay", self._updates)
        starts, batch = self._draw((self._updates_per_call, self._settings.minibatch_size), rng)
        update = self.train_state.update(batch, rng)
        self._replay.revise(batch["places"], update.notes or {})
        if update.errors is not None:
            self._replay.update_priorities(starts, update.errors)
        self._updates += self._updates_per_call
        return update.metrics
