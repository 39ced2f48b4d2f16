"""An ensemble of MLPs that predict the change in the observation."""

import numpy as np
import tensorflow as tf

from meta_mb.core import EnvSpec, Params
from meta_mb.core.arrays import Array, repeat
from meta_mb.core.settings import ModelSettings
from meta_mb.dynamics.model import DynamicsModel, Transitions
from meta_mb.dynamics.rules import compiled_rules
from meta_mb.networks.mlp import MLP, per_row
from meta_mb.networks.moments import Moments
from meta_mb.ops import masked_mean, xp

_MIN_LOG_STD, _MAX_LOG_STD = -6.0, 0.5


class DynamicsEnsemble(DynamicsModel):
    """Each member maps a standardised observation and action to a standardised change.

    A probabilistic member also predicts the deviation of that change. A deterministic one uses
    its error on held-out data instead, so that either kind imagines a stumble now and then.
    Rewards and termination come from the environment's own functions.
    """

    def __init__(self, spec: EnvSpec, settings: ModelSettings | None = None) -> None:
        self.spec = spec
        self.settings = settings or ModelSettings()
        self.members = self.settings.members
        self._reward, self._terminated = compiled_rules(spec)
        inputs = spec.observation_size + spec.action_size
        outputs = spec.observation_size * (2 if self.settings.probabilistic else 1)
        self._network = MLP(
            (inputs, *self.settings.hidden_sizes, outputs), self.settings.activation
        )

    def init(self, rng: np.random.Generator) -> Params:
        members = [self._network.init(rng) for _ in range(self.members)]
        params = {name: np.stack([member[name] for member in members]) for name in members[0]}
        params["residual"] = np.zeros((self.members, self.spec.observation_size), np.float32)
        obs, action = (
            np.zeros((1, self.spec.observation_size)),
            np.zeros((1, self.spec.action_size)),
        )
        placeholder = {"observations": obs, "actions": action, "next_observations": obs}
        return self.with_statistics(params, placeholder)

    def trainable(self, params: Params) -> Params:
        return {name: params[name] for name in self._network.names}

    def with_statistics(self, params: Params, data: Transitions) -> Params:
        obs, next_obs = data["observations"], data["next_observations"]
        inputs = Moments.of(np.concatenate([obs, data["actions"]], axis=1))
        deltas = Moments.of(next_obs - obs)
        low = np.minimum(obs.min(0), next_obs.min(0))
        high = np.maximum(obs.max(0), next_obs.max(0))
        margin = self.settings.state_margin * (high - low)
        statistics = {
            "input_mean": inputs.mean,
            "input_scale": inputs.scale(),
            "delta_mean": deltas.mean,
            "delta_scale": deltas.scale(constant=0.0),  # what never changed is predicted not to
            "low": low - margin,
            "high": high + margin,
        }
        statistics = {name: value.astype(np.float32) for name, value in statistics.items()}
        return {**params, **repeat(statistics, self.members)}

    def loss(self, params: Params, data: Transitions) -> Array:
        error, log_std = self._errors(params, data)
        if log_std is None:
            return tf.reduce_mean(tf.square(error))
        surprise = 0.5 * tf.square(error * tf.exp(-log_std)) + log_std
        # Weighting by the deviation (β-NLL with β = ½, Seitzer et al. 2022) stops a member from
        # giving up on the transitions that it finds hard.
        return tf.reduce_mean(surprise * tf.stop_gradient(tf.exp(log_std)))

    def validate(self, params: Params, data: Transitions, valid: Array) -> tuple[Array, Params]:
        squared = masked_mean(tf.square(self._errors(params, data)[0]), valid)
        return tf.reduce_mean(squared), {**params, "residual": tf.sqrt(squared)}

    def step(
        self, params: Params, obs: Array, action: Array, noise: Array
    ) -> tuple[Array, Array, Array]:
        change, log_std = self._predict(params, obs, action)
        deviation = per_row(params["residual"]) if log_std is None else tf.exp(log_std)
        change += self.settings.noise * deviation * noise
        next_obs = obs + per_row(params["delta_mean"]) + per_row(params["delta_scale"]) * change
        next_obs = xp.clip(next_obs, per_row(params["low"]), per_row(params["high"]))
        transition = obs, action, next_obs
        return next_obs, self._reward(*transition), self._terminated(*transition)

    def _predict(self, params: Params, obs: Array, action: Array) -> tuple[Array, Array | None]:
        """The mean of the standardised change and, if probabilistic, its log-deviation."""
        inputs = tf.concat([obs, action], axis=-1)
        inputs = (inputs - per_row(params["input_mean"])) / per_row(params["input_scale"])
        outputs = self._network(params, inputs, xp)
        if not self.settings.probabilistic:
            return outputs, None
        mean, raw = tf.split(outputs, 2, axis=-1)
        return mean, _MIN_LOG_STD + (_MAX_LOG_STD - _MIN_LOG_STD) * tf.sigmoid(raw + 1)

    def _errors(self, params: Params, data: Transitions) -> tuple[Array, Array | None]:
        mean, log_std = self._predict(params, data["observations"], data["actions"])
        change = data["next_observations"] - data["observations"] - params["delta_mean"]
        return mean - tf.math.divide_no_nan(change, params["delta_scale"]), log_std
