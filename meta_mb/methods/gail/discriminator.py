"""GAIL's discriminator (Ho and Ermon 2016), with a gradient penalty."""

from typing import Any

import numpy as np
import tensorflow as tf

from meta_mb.algos.algo import Update
from meta_mb.core import EnvSpec, Params, Tree
from meta_mb.methods.gail.config import DiscriminatorSettings
from meta_mb.networks.mlp import MLP
from meta_mb.networks.network import STOCK, Networks
from meta_mb.networks.running_mean_std import RunningMeanStd
from meta_mb.networks.scaling import scaled, scaling
from meta_mb.ops import masked_mean, xp
from meta_mb.ops.gradients import Objective
from meta_mb.optimizers.minibatch import MinibatchOptimizer


class Discriminator:
    """The logit f(s, a) of the probability D that a step is the expert's. It holds no weights.

    The loss is the mean of softplus(−f) on the expert's steps and softplus(f) on the policy's,
    plus the gradient penalty, a weight times ‖∇f‖² at random points between the two. Observations
    are standardised by the expert's.
    """

    def __init__(
        self,
        spec: EnvSpec,
        settings: DiscriminatorSettings | None = None,
        networks: Networks = STOCK,
    ) -> None:
        self._spec, self.settings = spec, (settings := settings or DiscriminatorSettings())
        self._images = spec.images * (networks.image_form != "none")
        sizes = spec.observation_size + spec.action_width, *settings.hidden_sizes, 1
        self._network = networks.build("discriminator", MLP(sizes, settings.activation), spec)
        passes = settings.epochs, settings.minibatch_size
        self._optimizer = MinibatchOptimizer(self.objective, self._trainable, settings, *passes)

    def init(self, expert_obs: np.ndarray, rng: np.random.Generator) -> tuple[Params, Tree]:
        """New parameters, and the optimiser's state."""
        moments = RunningMeanStd.of(expert_obs).pooled(x.place for x in self._images)
        params = self._network.init(rng) | scaling(moments.mean, moments.scale())
        return params, self._optimizer.init(params)

    def inputs(self, params: Params, obs: np.ndarray, actions: np.ndarray) -> np.ndarray:
        both = scaled(params, obs, "running", np), self._spec.encode(actions)
        return np.concatenate(both, axis=-1, dtype=np.float32)

    def rewards(self, params: Params, inputs: np.ndarray) -> np.ndarray:
        """What each step earns in place of its real reward."""
        logits = self._network.apply(params, inputs)[..., 0]
        if self.settings.reward == "logit":
            return logits
        sign = 1 if self.settings.reward == "positive" else -1
        return sign * np.logaddexp(0, sign * logits)

    def update(
        self,
        params: Params,
        state: Tree,
        own: np.ndarray,
        valid: np.ndarray,
        expert: np.ndarray,
        rng: np.random.Generator,
    ) -> Update:
        """Fit to the `[task, row, time]` inputs of a batch, and as many drawn from the expert's."""
        drawn = expert[rng.integers(len(expert), size=valid.shape)]
        data = own, drawn, rng.random((*valid.shape, 1), np.float32), valid
        params, state, values = self._optimizer.run(params, state, data, valid.sum(), valid, rng)
        return Update(params, state, {k: x for k, x in values.items() if k != "LearningRate"})

    def objective(self, data: Any, params: Params) -> Objective:
        own, expert, mixing, valid = data
        interpolated = own + mixing * (expert - own)
        with tf.GradientTape() as tape:
            tape.watch(interpolated)
            logits = self._network.apply(params, interpolated, xp)
        penalty = tf.reduce_sum(tf.square(tape.gradient(logits, interpolated)), axis=-1)
        own, expert = (self._network.apply(params, x, xp)[..., 0] for x in (own, expert))
        loss = masked_mean(tf.math.softplus(own) + tf.math.softplus(-expert), valid)
        accuracy = (tf.cast(own < 0, own.dtype) + tf.cast(expert > 0, own.dtype)) / 2
        values = {"DiscriminatorLoss": loss, "DiscriminatorAccuracy": masked_mean(accuracy, valid)}
        return loss + self.settings.penalty_weight * masked_mean(penalty, valid), values

    def _trainable(self, params: Params) -> Params:
        return {name: params[name] for name in self._network.names}
