"""What the algorithms that learn from replayed sequences share."""

import warnings
from abc import abstractmethod
from typing import Any

import numpy as np
import tensorflow as tf

from meta_mb.algos.algo import Algo, Update
from meta_mb.buffers.blocks import Columns
from meta_mb.core import Params, Tree
from meta_mb.core.arrays import Array, take, to_numpy
from meta_mb.core.seeds import draw_keys
from meta_mb.core.settings import SequenceAlgoSettings
from meta_mb.ops import jit
from meta_mb.ops.gradients import check_finite
from meta_mb.policies.latent import LatentPolicy


class SequenceAlgo(Algo):
    """Takes what `SequenceReplay.draw` gives, and makes one compiled call for each minibatch.

    It does not loop in compiled code, as `ReplayAlgo` does: one update is so large that the calls
    cost next to nothing, and a batch of images would have to be copied in whole.

    Attributes:
        length: Decisions in a sequence.
    """

    policy: LatentPolicy
    length: int

    def __init__(self, policy: LatentPolicy, settings: SequenceAlgoSettings) -> None:
        super().__init__(policy)
        self.settings = settings
        if settings.reward_scaling and policy.settings.value_limit * (1 - settings.discount) < 1:
            warnings.warn(
                f"with a discount of {settings.discount:g}, values may be clipped at "
                f"±{policy.settings.value_limit:g}; raise policy.value_limit to 1 / (1 − discount)",
                stacklevel=1,
            )
        self._compiled = jit(self.update_once)

    def first_errors(self, params: Params, entries: Columns) -> np.ndarray | None:
        """The errors that give a new block's entries their first priorities, if known."""
        return None

    @abstractmethod
    def prepared(self, params: Params, batch: Tree) -> Tree:
        """The arrays of the minibatches that `update_once` needs beside the common ones."""

    @abstractmethod
    def update_once(self, params: Params, state: Tree, batch: Tree, rate: Array, key: Array) -> Any:
        """The new weights and state, values for the log, each sequence's error, and new notes.

        The minibatch is `[sequence, entry, ...]`. Its `rewards` are scaled and its `actions`
        encoded; an entry `acts` unless it is its block's last.
        """

    def update(self, params: Params, state: Tree, batch: Tree, rng: np.random.Generator) -> Update:
        batches = self.prepared(params, batch) | {
            "actions": np.float32(self.policy.spec.encode(batch["actions"])),
            "rewards": self.scaled_rewards(params, batch["rewards"]),
            "acts": batch["ahead"] > 0,
            "ends": batch["ends"],
            "weights": batch["weights"],
        }
        rate = np.float32(self.settings.rate_at(int(params["steps"][0])))
        weights, results = self.trainable(params), []
        fixed = {name: tf.constant(params[name]) for name in ("obs_mean", "obs_scale")}
        for number, key in enumerate(draw_keys(rng, len(batch["weights"]))):
            weights, state, *result = self._compiled(
                fixed | weights, state, take(batches, number), rate, key
            )
            results.append(result)
        logged, errors, notes = tf.nest.map_structure(lambda *x: np.stack(x), *results)
        params = params | check_finite(to_numpy(weights))
        params["updates"] = params["updates"] + len(results)
        metrics = {name: float(x.mean()) for name, x in logged.items()}
        metrics["LearningRate"] = float(rate)
        return Update(params, to_numpy(state), metrics, errors, notes)

    def scaled_rewards(self, params: Params, rewards: np.ndarray) -> np.ndarray:
        """The scale is 0 until a reward has been seen, or if scaling is off."""
        return (rewards - params["reward_offset"][0]) / (params["reward_scale"][0] or 1)
