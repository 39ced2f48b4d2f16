"""Feedforward policies: Gaussian for continuous actions, categorical for discrete ones."""

import dataclasses
from typing import Any

import numpy as np

from meta_mb.core import EnvSpec, Params, UserError
from meta_mb.core.arrays import Array
from meta_mb.core.images import Image
from meta_mb.core.settings import PolicySettings
from meta_mb.networks.mlp import MLP, per_row
from meta_mb.networks.network import STOCK, Module, Networks
from meta_mb.networks.scaling import scaled, scaling
from meta_mb.policies.heads import categorical, draw, gaussian, head_size
from meta_mb.policies.policy import Policy

_MAX_LOG_STD_GROWTH = 2.0


class StandardPolicy(Policy):
    """A policy that the section `policy` describes. It standardises its observations."""

    takes_features = False  # from an encoder, which has standardised them

    def __init__(
        self, spec: EnvSpec, settings: PolicySettings | None = None, networks: Networks = STOCK
    ) -> None:
        super().__init__(spec)
        self.settings = settings or PolicySettings()
        self.networks = networks.seeing(self.settings)
        self.stochastic = self.settings.stochastic

    def sections(self) -> dict[str, Any]:
        return {"policy": self.settings.to_json()}

    @classmethod
    def from_sections(cls, spec: EnvSpec, sections: dict[str, Any], networks: Networks) -> Policy:
        return cls(spec, PolicySettings().merged(sections["policy"]), networks)

    def scaled(self, params: Params, obs: Array, xp: Any = np) -> Array:
        if self.takes_features:
            return obs
        if not self.context_size:
            return scaled(params, obs, self.settings.observation_scaling, xp)
        obs, code = xp.split(obs, [self.spec.observation_size], -1)
        return xp.concat(
            [scaled(params, obs, self.settings.observation_scaling, xp), code], axis=-1
        )

    @property
    def images(self) -> list[Image]:
        return self.spec.images * (self.settings.encoder != "none")

    def with_scaling(self, params: Params, mean: np.ndarray, scale: np.ndarray) -> Params:
        return params | scaling(mean, scale)


class MLPPolicy(StandardPolicy):
    """A network with an output for each action or choice."""

    discrete: bool

    def __init__(
        self,
        spec: EnvSpec,
        settings: PolicySettings | None = None,
        networks: Networks = STOCK,
        context_size: int = 0,
    ) -> None:
        if spec.discrete != self.discrete:
            kind = "discrete" if spec.discrete else "continuous"
            raise UserError(f"a {type(self).__name__} cannot take {kind} actions")
        super().__init__(spec, settings, networks)
        self.context_size, outputs = context_size, head_size(spec, self.settings.std == "state")
        sizes = (spec.observation_size + context_size, *self.settings.hidden_sizes, outputs)
        self._network = self.networks.build("policy", MLP(sizes, self.settings.activation), spec)

    def init(self, rng: np.random.Generator) -> Params:
        size = self.spec.observation_size
        weights = self._network.init(rng, self.settings.output_scale)
        return weights | scaling(np.zeros(size), np.ones(size))

    def trainable(self, params: Params) -> Params:
        return {name: params[name] for name in self._network.names}

    def rescaled(self, params: Params, mean: np.ndarray, scale: np.ndarray) -> Params:
        return self._network.rescaled(params, scaling(mean, scale))

    def hidden(self, params: Params, obs: Array, xp: Any = np) -> Array:
        return self._network.hidden(params, self.scaled(params, obs, xp), xp)


class GaussianMLPPolicy(MLPPolicy):
    """A diagonal Gaussian whose mean is an MLP.

    Samples are in units in which each bounded action spans [−1, 1]. They are scaled, and clipped
    or squashed, on their way to the environment; likelihoods use the sample as it was drawn.

    The standard deviation is exp or softplus of the parameter `log_std`. A state-dependent one adds
    further outputs of the MLP to that.
    """

    kind, discrete = "gaussian", False

    def __init__(
        self,
        spec: EnvSpec,
        settings: PolicySettings | None = None,
        networks: Networks = STOCK,
        context_size: int = 0,
    ) -> None:
        super().__init__(spec, settings, networks, context_size)
        if self.settings.squash and not spec.bounded().all():
            raise UserError(
                "squashed actions need finite bounds, and this action space has none; give it some"
            )
        self._center, self._radius = spec.action_frame()

    def init(self, rng: np.random.Generator) -> Params:
        first = self.settings.init_log_std
        if self.settings.std_transform == "softplus":
            first = np.log(np.expm1(np.exp(first)))
        return super().init(rng) | {"log_std": np.full(self.spec.action_size, first, np.float32)}

    def trainable(self, params: Params) -> Params:
        learned = self.stochastic and self.settings.std == "learned"
        return super().trainable(params) | ({"log_std": params["log_std"]} if learned else {})

    def distribution(self, params: Params, obs: Array, xp: Any = np) -> dict[str, Array]:
        output = self._network.apply(params, self.scaled(params, obs, xp), xp)
        base = per_row(params["log_std"])
        if self.settings.std != "state":
            return {"mean": output, "log_std": self._bounded(base, xp) + xp.zeros_like(output)}

        def log_std_of(change: Array, xp: Any) -> Array:
            return self._bounded(base + xp.minimum(change, _MAX_LOG_STD_GROWTH), xp)

        return gaussian(output, lambda mean, xp: mean, log_std_of, xp)

    def _bounded(self, log_std: Array, xp: Any) -> Array:
        if self.settings.std_transform == "softplus":  # far below 0, its log would underflow
            log_std = xp.log(xp.logaddexp(xp.maximum(log_std, -30.0), 0.0))
        return xp.maximum(log_std, self.settings.min_log_std)

    def act(
        self, params: Params, obs: Array, noise: Array, xp: Any = np
    ) -> tuple[Array, dict[str, Array]]:
        distribution = self.distribution(params, obs, xp)
        sample = draw(distribution, noise, xp)
        action = self._center + self._radius * (xp.tanh(sample) if self.settings.squash else sample)
        action = xp.minimum(xp.maximum(action, self.spec.action_low), self.spec.action_high)
        return action, {**distribution, "sample": sample}


class CategoricalMLPPolicy(MLPPolicy):
    """A softmax over an MLP's outputs, for each factor of the action. Samples are one-hot."""

    kind, discrete = "categorical", True

    def distribution(self, params: Params, obs: Array, xp: Any = np) -> dict[str, Array]:
        output = self._network.apply(params, self.scaled(params, obs, xp), xp)
        return categorical(output, self.spec, xp)

    def act(
        self, params: Params, obs: Array, noise: Array, xp: Any = np
    ) -> tuple[Array, dict[str, Array]]:
        sample = draw(distribution := self.distribution(params, obs, xp), noise, xp)
        choice = xp.argmax(self.spec.by_factor(sample, xp), axis=-1)
        return choice + self.spec.action_low.astype(int), {**distribution, "sample": sample}


def mlp_policy(spec: EnvSpec, settings: PolicySettings, networks: Networks) -> MLPPolicy:
    """The kind that suits the actions."""
    return (CategoricalMLPPolicy if spec.discrete else GaussianMLPPolicy)(spec, settings, networks)


def split_encoder(policy: Policy) -> tuple[Module | None, Policy]:
    """The encoder of a policy that sees images, and a policy that acts on its features.

    Both use that policy's weights. Any other policy is returned as it is, with None.
    """
    if not (policy.images and isinstance(policy, MLPPolicy)):
        return None, policy
    encoder: Any = policy.networks.build_encoder(policy.spec)
    spec = dataclasses.replace(policy.spec, observation_size=encoder.outputs, layout=None)
    head = mlp_policy(spec, policy.settings, dataclasses.replace(policy.networks, encoder=None))
    head.takes_features = True
    return encoder, head
