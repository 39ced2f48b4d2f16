"""The surrogate objective of all policy-gradient algorithms."""

from typing import Any

import numpy as np
import tensorflow as tf

from meta_mb.algos.algo import Algo
from meta_mb.algos.objectives import (
    advantages,
    allowed,
    log_ratios,
    mean_kl,
    own_loss,
    policy_outputs,
)
from meta_mb.core import Metrics, Params, Trajectories, UserError
from meta_mb.core.arrays import Array
from meta_mb.core.settings import SurrogateSettings
from meta_mb.ops import compile_each, distributions, masked_mean, xp
from meta_mb.ops.extra_loss import ExtraLoss, LossBatch, PolicyOutputs
from meta_mb.ops.gradients import Objective, mean_gradient, with_gradient
from meta_mb.policies import Policy
from meta_mb.policies.unrolled import unroll


class SurrogateAlgo(Algo):
    """Minimises a surrogate loss, averaged over tasks. A subclass names its default `settings`."""

    settings: SurrogateSettings = SurrogateSettings()
    extra_loss: ExtraLoss | None = None

    def __init__(self, policy: Policy, settings: SurrogateSettings | None = None) -> None:
        if not policy.stochastic:
            raise UserError("a policy gradient needs exploration; set policy.stochastic to true")
        super().__init__(policy)
        self.settings = settings or self.settings
        self._objectives = compile_each(self.total_objective)
        self._gradients = compile_each(
            lambda batch, params: with_gradient(
                lambda: self.total_objective(batch, params), self.trainable(params)
            )
        )

    def total_objective(self, batch: Any, params: Params) -> Objective:
        """What is minimised: the `objective`, and any `extra_loss`."""
        loss, values = self.objective(batch, params)
        if self.extra_loss is None:
            return loss, values
        last = self.rounds(batch)[-1]
        names = "observations", "actions", "rewards", "next_observations"
        columns = {name: getattr(last, name) for name in names}
        steps = LossBatch.of(last.valid, **columns, advantages=advantages(last))
        extra = self.extra_loss(steps, self.outputs(batch, params))
        return loss + self.extra_loss.weight * extra, values | {"ExtraLoss": extra}

    def outputs(self, batch: Any, params: Params) -> PolicyOutputs:
        """What an `extra_loss` sees of the policy."""
        features, _ = unroll(self.policy, params, batch)
        return policy_outputs(self.policy, params, features, batch.valid)

    def objective(self, batch: Any, params: Params) -> Objective:
        """One task's loss, −mean(gain + entropy bonus), and values for the log. Compiled."""
        features, _ = unroll(self.policy, params, batch)
        distribution = allowed(unmasked := self.policy.distribution(params, features, xp), batch)
        gains = self.gains(tf.exp(log_ratios(distribution, batch)), advantages(batch))
        loss, values = self.further_loss(features, batch, params)
        own, own_values = own_loss(self.policy, params, features, batch)
        loss, values = loss + own - masked_mean(gains, batch.valid), values | own_values
        if weight := self.settings.entropy_weight:
            loss -= weight * masked_mean(distributions.entropy(distribution), batch.valid)
        if (weight := self.settings.barrier_weight) and "logits" in distribution:
            # A log barrier. Unlike the entropy's, its gradient does not fade with the probability.
            log_probs = tf.reduce_mean(tf.nn.log_softmax(unmasked["logits"]), -1)
            loss -= weight * masked_mean(log_probs, batch.valid)
        return loss, values | {
            "KL": mean_kl(distribution, batch),
            "SurrogateGain": masked_mean(gains - advantages(batch), batch.valid),
        }

    def gains(self, ratios: Array, advantages: Array) -> Array:
        """Each step's surrogate objective, given its probability ratio π/π_old."""
        return ratios * advantages

    def further_loss(self, features: Array, batch: Trajectories, params: Params) -> Objective:
        """An auxiliary loss, given what `policy.remember` made of the observations."""
        return 0.0, {}

    def rounds(self, batch: Any) -> list[Trajectories]:
        """All the experience in what `update` takes."""
        return [batch]

    def evaluate(self, batch: Any, params: Params) -> tuple[float, Metrics]:
        """The loss and the objective's other values, over all tasks."""
        losses, values = self._objectives(batch, params)
        return float(np.mean(losses)), {name: float(np.mean(x)) for name, x in values.items()}

    def gradient(self, batch: Any, params: Params) -> tuple[Params, float]:
        """The gradient of that loss, and the loss."""
        gradients, (losses, _) = self._gradients(batch, params)
        return mean_gradient(gradients), float(np.mean(losses))
