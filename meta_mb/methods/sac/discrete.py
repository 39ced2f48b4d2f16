"""SAC for discrete actions (Christodoulou 2019): expectations take the place of samples."""

import math

import tensorflow as tf

from meta_mb.algos.sac import SAC
from meta_mb.core.arrays import Array, Params
from meta_mb.methods.sac.config import SACAlgoSettings
from meta_mb.ops import xp
from meta_mb.policies.critics import TwinCritics


class DiscreteSAC(SAC):
    takes_discrete = True
    settings: SACAlgoSettings
    critics: TwinCritics

    def soft_terms(self, params: Params, features: Array, noise: Array) -> tuple[Array, Array]:
        log_probs = tf.nn.log_softmax(self.actor.distribution(params, features, xp)["logits"])
        values, probs = (
            tf.reduce_min(self.critics.of_each(params, features, xp), 0),
            tf.exp(log_probs),
        )
        return tf.reduce_sum(probs * values, -1), tf.reduce_sum(probs * log_probs, -1)

    def target_entropy(self) -> float:
        return self.settings.discrete_entropy * math.log(self.policy.spec.action_width)
