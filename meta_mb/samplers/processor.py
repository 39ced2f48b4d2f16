"""From episodes to the advantages that a policy gradient needs."""

import tensorflow as tf

from meta_mb.baselines import Baseline, LinearBaseline
from meta_mb.core import Trajectories
from meta_mb.core.arrays import Array
from meta_mb.core.settings import AdvantageSettings
from meta_mb.ops import compile_each, discounted_sums, generalized_advantages, standardize
from meta_mb.ops.masked import masked


class SampleProcessor:
    """Adds `returns` and `advantages` to the extras. Each task gets its own baseline."""

    def __init__(
        self, settings: AdvantageSettings | None = None, baseline: Baseline | None = None
    ) -> None:
        self.settings = settings or AdvantageSettings()
        self.baseline = baseline or LinearBaseline()
        self._estimate = compile_each(self._estimate_task)

    def process(self, batch: Trajectories) -> Trajectories:
        """The batch as an algorithm takes it. `info` is left out: each new name would retrace."""
        extras = {name: x for name, x in batch.extras.items() if not name.startswith("info.")}
        extras |= self._estimate(batch._replace(extras={}))
        if "explored" in extras:  # a step that drew no sample says nothing of the gradient
            extras["advantages"] = masked(extras["advantages"], extras["explored"])
        return batch._replace(extras=extras)

    def _estimate_task(self, batch: Trajectories) -> dict[str, Array]:
        settings, valid = self.settings, batch.valid
        rewards = masked(tf.cast(batch.rewards, tf.float32), valid)
        returns = discounted_sums(rewards, batch.terminated | batch.truncated, settings.discount)
        values, next_values = self.baseline.values(batch, returns)
        advantages = generalized_advantages(
            rewards,
            masked(values, valid),
            masked(next_values, valid),
            batch.terminated,
            batch.truncated,
            settings.discount,
            settings.gae_lambda,
        )
        if settings.normalize:
            advantages = standardize(advantages, valid)
        return {"returns": returns, "advantages": advantages}
