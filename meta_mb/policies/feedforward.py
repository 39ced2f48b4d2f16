"""The Gaussian policy for continuous actions."""

from typing import Any

import numpy as np

from meta_mb.core import EnvSpec, Params
from meta_mb.core.arrays import Array
from meta_mb.core.settings import PolicySettings
from meta_mb.networks.mlp import MLP, per_row
from meta_mb.policies.policy import Policy


class GaussianMLPPolicy(Policy):
    """A diagonal Gaussian whose mean is an MLP and whose deviation is a learned constant.

    Samples are in units in which each bounded action spans [−1, 1]. They are scaled and clipped
    on their way to the environment; likelihoods use the sample as it was drawn.
    """

    def __init__(self, spec: EnvSpec, settings: PolicySettings | None = None) -> None:
        super().__init__(spec)
        self.settings = settings or PolicySettings()
        sizes = (spec.observation_size, *self.settings.hidden_sizes, spec.action_size)
        self._network = MLP(sizes, self.settings.activation)
        self._center, self._radius = spec.action_frame()

    def init(self, rng: np.random.Generator) -> Params:
        return {
            **self._network.init(rng, self.settings.output_scale),
            "log_std": np.full(self.spec.action_size, self.settings.init_log_std, np.float32),
            "obs_mean": np.zeros(self.spec.observation_size, np.float32),
            "obs_scale": np.ones(self.spec.observation_size, np.float32),
        }

    def trainable(self, params: Params) -> Params:
        return {name: params[name] for name in [*self._network.names, "log_std"]}

    def with_scaling(self, params: Params, mean: np.ndarray, scale: np.ndarray) -> Params:
        return {**params, "obs_mean": np.float32(mean), "obs_scale": np.float32(scale)}

    def rescaled(self, params: Params, mean: np.ndarray, scale: np.ndarray) -> Params:
        """As `with_scaling`, with the first layer changed so that the policy acts as before."""
        shift = (mean - params["obs_mean"]) / params["obs_scale"]
        return {
            **self.with_scaling(params, mean, scale),
            "w0": np.float32(params["w0"] * (scale / params["obs_scale"])[:, None]),
            "b0": np.float32(params["b0"] + shift @ params["w0"]),
        }

    def distribution(self, params: Params, obs: Array, xp: Any = np) -> dict[str, Array]:
        scaled = (obs - per_row(params["obs_mean"])) / per_row(params["obs_scale"])
        mean = self._network(params, scaled, xp)
        log_std = xp.maximum(params["log_std"], self.settings.min_log_std)
        return {"mean": mean, "log_std": per_row(log_std) + xp.zeros_like(mean)}

    def act(
        self, params: Params, obs: Array, noise: Array, xp: Any = np
    ) -> tuple[Array, dict[str, Array]]:
        distribution = self.distribution(params, obs, xp)
        sample = distribution["mean"] + xp.exp(distribution["log_std"]) * noise
        action = self._center + self._radius * sample
        action = xp.clip(action, self.spec.action_low, self.spec.action_high)
        return action, {**distribution, "sample": sample}
