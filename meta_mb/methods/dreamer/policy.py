"""Dreamer's agent."""

from typing import Any

import numpy as np

from meta_mb.core import EnvSpec, Params, Trajectories, UserError
from meta_mb.core.arrays import Array
from meta_mb.core.images import Image
from meta_mb.core.layout import parts
from meta_mb.methods.dreamer.config import DreamerNetworkSettings
from meta_mb.methods.dreamer.rssm import RSSM, unimix
from meta_mb.networks.cells import Cell
from meta_mb.networks.encoders import Decoder, Encoder
from meta_mb.networks.mlp import MLP, stop_gradient
from meta_mb.networks.network import STOCK, Module, Networks
from meta_mb.networks.transforms import TwoHot
from meta_mb.policies import Policy
from meta_mb.policies.heads import draw, gaussian, head_size
from meta_mb.policies.latent import LatentPolicy, Notes
from meta_mb.policies.policy import OpenLoop

_MIN_STD = 0.1
_CONTEXT, _SAMPLES, _FILMED = 5, 5, 3


class DreamerPolicy(LatentPolicy):
    """A world model, an actor and a critic. Heads read *features*: `deter`, then `stoch`.

    Attributes:
        world: The networks of the world model: encoder, decoder, RSSM, reward and continue heads.
        behaviour: The actor and the critic.
    """

    kind, roles = "dreamer", ("policy", "value", "encoder")
    settings: DreamerNetworkSettings
    world: list[Module | Cell]
    behaviour: list[Module | Cell]

    def __init__(
        self,
        spec: EnvSpec,
        settings: DreamerNetworkSettings | None = None,
        networks: Networks = STOCK,
    ) -> None:
        super().__init__(spec, settings := settings or DreamerNetworkSettings(), networks)
        self.stoch_size, hidden = settings.classes * settings.groups, settings.hidden_sizes
        features = settings.memory_size + self.stoch_size

        def head(prefix: str, *sizes: int) -> MLP:
            return MLP((features, *sizes), "silu", prefix, "rms")

        self.encoder = Encoder(
            spec,
            hidden,
            settings.channels,
            settings.observation_scaling,
            networks,
            _image(spec, settings.images),
        )
        self.decoder = Decoder(self.encoder, hidden, features)
        self.rssm = RSSM(settings, self.encoder.size, spec.action_width)
        self.reward = head("reward_", *hidden[:1], settings.bins)
        self.continue_head = head("continue_", *hidden[:1], 1)
        self.critic = networks.build("value", head("critic_", *hidden, settings.bins))
        self.actor = networks.build("policy", head("actor_", *hidden, head_size(spec)))
        self.rewards = TwoHot.logarithmic(settings.bins, settings.reward_limit)
        self.values = TwoHot.logarithmic(settings.bins, settings.value_limit)
        self.world = [*self.decoder.modules, *self.rssm.networks, self.reward, self.continue_head]
        self.behaviour = [self.actor, self.critic]
        self.modules = self.world + self.behaviour
        self.zero_initialized = [self.reward, self.actor, self.critic]

    @classmethod
    def from_sections(cls, spec: EnvSpec, sections: dict[str, Any], networks: Networks) -> Policy:
        return cls(spec, DreamerNetworkSettings().merged(sections["policy"]), networks)

    def first_memory(self, obs: np.ndarray) -> np.ndarray:
        return np.zeros((*obs.shape[:-1], self.settings.memory_size), np.float32)

    def blank_notes(self, obs: np.ndarray) -> Notes:
        return {"memory": self.first_memory(obs)}

    def noise(self, shape: tuple[int, ...], rng: np.random.Generator | None) -> np.ndarray:
        """The stochastic state's, then the action's."""
        size = (*shape, self.stoch_size)
        stoch = np.zeros(size) if rng is None else rng.gumbel(size=size)
        return np.concatenate([stoch, super().noise(shape, rng)], axis=-1, dtype=np.float32)

    def distribution(self, params: Params, obs: Array, xp: Any = np) -> dict[str, Array]:
        """The actor's, given features."""
        output = self.actor.apply(params, obs, xp)
        if self.spec.discrete:
            return {"logits": xp.log(unimix(output, xp))}
        return gaussian(output, lambda mean, xp: xp.tanh(mean), _log_std, xp)

    def sample(
        self, distribution: dict[str, Array], noise: Array, xp: Any = np
    ) -> tuple[Array, Array]:
        """A draw, and the action that it gives. Clipping that lets some of its gradient pass."""
        sample = draw(distribution, noise, xp)
        if self.spec.discrete:
            return sample, sample
        return sample, sample / stop_gradient(xp.maximum(xp.abs(sample), 1.0), xp)

    def decide(
        self, params: Params, obs: np.ndarray, memory: np.ndarray, noise: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Notes]:
        deter = memory
        stoch = self._posterior_sample(params, obs, deter, noise[:, : self.stoch_size])
        distribution = self.distribution(params, np.concatenate([deter, stoch], axis=-1))
        _, actions = self.sample(distribution, noise[:, self.stoch_size :])
        return actions, self.rssm.next_deter(params, deter, stoch, actions), {}

    def open_loop(
        self, params: Params, batch: Trajectories, steps: int, rng: np.random.Generator
    ) -> OpenLoop:
        """It sees each episode's beginning. Samples of `stoch` stand in for members."""
        repeat = self.settings.action_repeat
        decisions = batch.valid.sum(axis=-1)[0] // repeat
        if not decisions.min():
            raise UserError(
                "an episode ended within its first action, so there is nothing to predict"
            )
        seen = min(_CONTEXT, decisions.min())
        ahead = min(steps, decisions.max() - seen + 1)
        before, after = (np.s_[:, :, first::repeat] for first in (0, repeat - 1))
        obs, actions = batch.observations[before][0], self.spec.encode(batch.actions[before][0])
        inputs = params, obs[:, :seen], actions[:, : seen - 1 + ahead], rng
        predicted = np.stack([self.imagine(*inputs) for _ in range(_SAMPLES)])
        later = np.s_[:, :, seen - 1 : seen - 1 + ahead]
        batch = batch._replace(
            observations=np.float32(obs[None][later]),
            next_observations=np.float32(batch.next_observations[after][later]),
            valid=batch.valid[after][later],
        )
        if not self.encoder.cnn:
            return OpenLoop(batch, predicted, ahead)
        shown = batch.valid[0, :_FILMED].sum(axis=-1).min()
        real = np.concatenate([obs[:, :seen], batch.next_observations[0, :, :shown]], axis=1)
        real, imagined = (self.encoder.images(x[:_FILMED]) for x in (real, predicted[0]))
        return OpenLoop(batch, predicted, ahead, (real, imagined, seen))

    def imagine(
        self, params: Params, seen: np.ndarray, actions: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Imagine the observations that follow an episode's first ones, given all its actions.

        All are `[row, decision, size]`, and the actions are encoded.
        """
        deter, imagined = self.first_memory(seen[:, 0]), []
        for time in range(actions.shape[1] + 1):
            noise = rng.gumbel(size=(len(seen), self.stoch_size)).astype(np.float32)
            if time < seen.shape[1]:
                stoch = self._posterior_sample(params, seen[:, time], deter, noise)
            else:
                stoch = self.rssm.sample(self.rssm.prior(params, deter), noise)
                imagined.append(self.decoder.observations(params, np.hstack([deter, stoch])))
            if time < actions.shape[1]:
                deter = self.rssm.next_deter(params, deter, stoch, np.float32(actions[:, time]))
        return np.stack(imagined, axis=1)

    def _posterior_sample(
        self, params: Params, obs: np.ndarray, deter: np.ndarray, noise: np.ndarray
    ) -> np.ndarray:
        encoded = self.encoder.apply(params, self.encoder.parts(params, obs))
        embed = self.rssm.embed(params, encoded)
        return self.rssm.sample(self.rssm.posterior(params, deter, embed), noise)


def _image(spec: EnvSpec, which: str) -> Image | None:
    """The one that is drawn. Any other counts as part of the vector."""
    if which == "any":
        return next(iter(spec.images), None)
    layout = spec.layout or {"box": [0]}
    whole: tuple[slice, Any] = slice(0, spec.observation_size), layout
    for place, part in whole, *parts(layout).values():
        if part.get("symbols") == 256 and len(part["box"]) == 3:
            height, width, channels = part["box"]
            return Image(place, (1, height, width, channels), channels_first=False)
    return None


def _log_std(raw_std: Array, xp: Any) -> Array:
    return xp.log(_MIN_STD + (1 - _MIN_STD) * (0.5 + 0.5 * xp.tanh(0.5 * raw_std + 1)))
