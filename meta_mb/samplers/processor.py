"""Generalised advantage estimation (GAE; Schulman et al. 2016) on a batch."""

import tensorflow as tf

from meta_mb.baselines.baseline import Baseline
from meta_mb.baselines.linear import LinearBaseline
from meta_mb.core import Params, Trajectories
from meta_mb.core.arrays import Array
from meta_mb.core.settings import AdvantageSettings
from meta_mb.core.trajectories import LARGE_OFFSET
from meta_mb.ops import compile_each, discounted_sums, generalized_advantages, standardize
from meta_mb.ops.masked import masked, moments


class SampleProcessor:
    """Adds `returns`, `advantages` and the value function's `targets` to the extras.

    A linear baseline is fitted to each task separately.
    """

    def __init__(
        self, settings: AdvantageSettings | None = None, baseline: Baseline | None = None
    ) -> None:
        self.settings = settings or AdvantageSettings()
        self.baseline = baseline or LinearBaseline()
        self._estimate = compile_each(self._estimate_task)

    def process(
        self, batch: Trajectories, params: Params | None = None, reward_scale: Array = 1.0
    ) -> Trajectories:
        """The batch as an algorithm takes it. `info` is left out: each new name would retrace.

        `params` holds a neural baseline's weights. Rewards are divided by `reward_scale`.
        """
        extras = {name: x for name, x in batch.extras.items() if not name.startswith("info.")}
        extras.pop("cut", None)
        needed = {name: extras[name] for name in extras.keys() & {"first_state"}}
        extras |= self._estimate(batch._replace(extras=needed), params or {}, reward_scale)
        if "explored" in extras:  # a step that drew no sample says nothing of the gradient
            extras["advantages"] = masked(extras["advantages"], extras["explored"])
        return batch._replace(extras=extras)

    def _estimate_task(self, batch: Trajectories, params: Params, scale: Array) -> dict[str, Array]:
        settings, valid = self.settings, batch.valid
        rewards = masked(tf.cast(batch.rewards, tf.float32), valid) / scale
        if isinstance(self.baseline, LinearBaseline):  # it is refitted, so each batch may differ
            rewards = _centered(rewards, batch)
        returns = discounted_sums(rewards, batch.terminated | batch.truncated, settings.discount)
        values, next_values = self.baseline.values(batch, returns, params)
        advantages = generalized_advantages(
            rewards,
            masked(values, valid),
            masked(next_values, valid),
            batch.terminated,
            batch.truncated,
            settings.discount,
            settings.gae_lambda,
        )
        targets = advantages + masked(values, valid)
        if settings.normalize:
            advantages = standardize(advantages, valid)
        return {"returns": returns, "advantages": advantages, "targets": targets}


def _centered(rewards: Array, batch: Trajectories) -> Array:
    """The rewards without a large offset, unless an episode terminated, so that it matters."""
    mean, std = moments(rewards, batch.valid)
    is_large = LARGE_OFFSET * std < tf.abs(mean)
    matters = tf.reduce_any(batch.terminated & batch.valid)
    return masked(rewards - tf.where(is_large & ~matters, mean, 0.0), batch.valid)
