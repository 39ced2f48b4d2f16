"""Learning which states end an episode."""

import numpy as np
import tensorflow as tf

from meta_mb.core import Params
from meta_mb.core.arrays import Array
from meta_mb.core.settings import ModelSettings
from meta_mb.networks.ensemble import TerminationNetwork
from meta_mb.networks.running_mean_std import RunningMeanStd
from meta_mb.networks.terminal_reward import bonus_range, has_terminal_reward
from meta_mb.ops import xp

_TYPICAL_LOGIT = 20.0  # the widened sigmoid is no steeper than makes this the mean magnitude


class TerminationClassifier(TerminationNetwork):
    """Fits that network.

    Terminations are rare, so each weighs as much as √(other steps / terminations) others, unless
    minibatches have `terminal_rows`. Until the data holds one, that weight is 0 and nothing is
    predicted to end.
    """

    def __init__(self, ending_size: int, settings: ModelSettings) -> None:
        super().__init__(ending_size, settings)
        self._is_oversampled = settings.terminal_rows > 0

    def statistics(self, endings: np.ndarray, terminated: np.ndarray) -> Params:
        moments, count = RunningMeanStd.of(endings), np.sum(terminated)
        weight = np.sqrt(max(1, moments.rows / count - 1)) if count else 0
        return {
            "end_mean": moments.mean,
            "end_scale": moments.scale(),
            "end_weight": np.array([min(weight, 1) if self._is_oversampled else weight]),
        }

    def first_weights(self, rng: np.random.Generator, with_bonus: bool) -> Params:
        bonus = {"bonus_weights": np.zeros((self._network.sizes[-2], 1), np.float32)}
        return self._network.init(rng) | (bonus if with_bonus else {})

    def names(self, params: Params) -> list[str]:
        return self._network.names + ["bonus_weights"] * has_terminal_reward(params)

    def losses(self, params: Params, endings: Array, terminated: Array, rewards: Array) -> Array:
        logits = self.logits(params, endings, xp)
        losses = tf.nn.weighted_cross_entropy_with_logits(terminated, logits, params["end_weight"])
        if not has_terminal_reward(params):
            return losses
        least, greatest = bonus_range(params)
        errors = self._bonus(params, endings, xp) - (rewards - params["bonus_base"])
        return losses + terminated * tf.square(tf.math.divide_no_nan(2 * errors, greatest - least))

    def probability(self, params: Params, ending: Array) -> Array:
        """Its gradient is that of a wider sigmoid (a surrogate gradient).

        The border grows ever sharper with training, until a few rows carry all of the gradient.
        A wider sigmoid has the same integral, and spreads it over the states near the border.
        """
        logits = self.logits(params, ending, xp)
        width = tf.maximum(tf.reduce_mean(tf.abs(logits), -1, keepdims=True) / _TYPICAL_LOGIT, 1.0)
        wide = tf.sigmoid(logits / tf.stop_gradient(width))
        probability = wide + tf.stop_gradient(tf.sigmoid(logits) - wide)
        return xp.where(params["end_weight"] > 0, probability, 0.0)
