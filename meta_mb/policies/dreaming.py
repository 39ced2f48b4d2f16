"""Dreamer's agent."""

from typing import Any

import numpy as np

from meta_mb.core import EnvSpec, Params
from meta_mb.core.arrays import Array
from meta_mb.core.settings import DreamerNetworkSettings
from meta_mb.networks.mlp import MLP, held
from meta_mb.networks.senses import Senses
from meta_mb.networks.squashing import TwoHot
from meta_mb.networks.state_space import StateSpace, softened
from meta_mb.policies.latent import LatentPolicy, Notes

_LEAST_STD = 0.1


class DreamerPolicy(LatentPolicy):
    """A world model, an actor and a critic. Heads read *features*: the memory, then the code.

    Attributes:
        world: The networks of the world model.
    """

    settings: DreamerNetworkSettings

    def __init__(self, spec: EnvSpec, settings: DreamerNetworkSettings | None = None) -> None:
        super().__init__(spec, settings := settings or DreamerNetworkSettings())
        self.code_size, hidden = settings.classes * settings.groups, settings.hidden_sizes
        features, width = settings.memory_size + self.code_size, spec.action_width
        self.senses = Senses(spec, settings, features)
        self.states = StateSpace(settings, self.senses.size, width)
        self.reward = MLP((features, *hidden[:1], settings.bins), "normed", "reward_")
        self.goes_on = MLP((features, *hidden[:1], 1), "normed", "continue_")
        self.critic = MLP((features, *hidden, settings.bins), "normed", "critic_")
        self.actor = MLP((features, *hidden, width * (2 - spec.discrete)), "normed", "actor_")
        self.rewards = TwoHot.logarithmic(settings.bins, settings.reward_limit)
        self.values = TwoHot.logarithmic(settings.bins, settings.value_limit)
        self.world = [*self.senses.networks, *self.states.networks, self.reward, self.goes_on]
        self.networks = [*self.world, self.actor, self.critic]
        self.silent = [self.reward, self.actor, self.critic]

    def first_memory(self, obs: np.ndarray) -> np.ndarray:
        return np.zeros((*obs.shape[:-1], self.settings.memory_size), np.float32)

    def blank_notes(self, obs: np.ndarray) -> Notes:
        return {"memory": self.first_memory(obs)}

    def noise(self, shape: tuple[int, ...], rng: np.random.Generator | None) -> np.ndarray:
        """The code's, then the action's."""
        size = (*shape, self.code_size)
        code = np.zeros(size) if rng is None else rng.gumbel(size=size)
        return np.concatenate([code, super().noise(shape, rng)], axis=-1, dtype=np.float32)

    def distribution(self, params: Params, obs: Array, xp: Any = np) -> dict[str, Array]:
        """The actor's, given features."""
        output = self.actor(params, obs, xp)
        if self.spec.discrete:
            return {"logits": xp.log(softened(output, xp))}
        mean, spread = xp.split(output, 2, -1)
        share = 0.5 + 0.5 * xp.tanh(0.5 * spread + 1)
        return {"mean": xp.tanh(mean), "log_std": xp.log(_LEAST_STD + (1 - _LEAST_STD) * share)}

    def sample(
        self, distribution: dict[str, Array], noise: Array, xp: Any = np
    ) -> tuple[Array, Array]:
        """A draw, and the action that it gives. Clipping that lets some of its gradient pass."""
        if self.spec.discrete:
            picks = xp.argmax(distribution["logits"] + noise, axis=-1)[..., None]
            return (hot := xp.astype(picks == np.arange(noise.shape[-1]), xp.float32)), hot
        sample = distribution["mean"] + xp.exp(distribution["log_std"]) * noise
        return sample, sample / held(xp.maximum(xp.abs(sample), 1.0), xp)

    def decide(
        self, params: Params, obs: np.ndarray, memory: np.ndarray, noise: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Notes]:
        code = self._code(params, obs, memory, noise[:, : self.code_size])
        distribution = self.distribution(params, np.concatenate([memory, code], axis=-1))
        _, actions = self.sample(distribution, noise[:, self.code_size :])
        return actions, self.states.advance(params, memory, code, actions), {}

    def foresee(
        self, params: Params, seen: np.ndarray, actions: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Imagine the observations that follow an episode's first ones, given all its actions.

        All are `[row, decision, size]`, and the actions are encoded.
        """
        memory, imagined = self.first_memory(seen[:, 0]), []
        for time in range(actions.shape[1] + 1):
            noise = rng.gumbel(size=(len(seen), self.code_size)).astype(np.float32)
            if time < seen.shape[1]:
                code = self._code(params, seen[:, time], memory, noise)
            else:
                code = self.states.draw(self.states.prior(params, memory), noise)
                decoded = self.senses.decode(params, np.concatenate([memory, code], axis=-1))
                imagined.append(self.senses.observations(params, decoded))
            if time < actions.shape[1]:
                memory = self.states.advance(params, memory, code, np.float32(actions[:, time]))
        return np.stack(imagined, axis=1)

    def _code(
        self, params: Params, obs: np.ndarray, memory: np.ndarray, noise: np.ndarray
    ) -> np.ndarray:
        sensed = self.senses.encode(params, self.senses.parts(params, obs))
        glance = self.states.glance(params, sensed)
        return self.states.draw(self.states.posterior(params, memory, glance), noise)
