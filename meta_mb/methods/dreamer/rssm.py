"""Dreamer's recurrent state-space model."""

from typing import Any

import numpy as np

from meta_mb.core.arrays import Array, Params
from meta_mb.methods.dreamer.config import DreamerNetworkSettings
from meta_mb.networks.cells import Cell
from meta_mb.networks.mlp import MLP, rms_norm, silu, stop_gradient
from meta_mb.networks.transforms import log_softmax

_UNIFORM_SHARE = 0.01


def unimix(logits: Array, xp: Any = np, axis: int = -1) -> Array:
    """Chances with a little of the uniform distribution, so that no logarithm runs away."""
    chances = xp.exp(log_softmax(logits, xp, axis))
    return (1 - _UNIFORM_SHARE) * chances + _UNIFORM_SHARE / logits.shape[axis]


class RSSM:
    """A state is a `memory` of all earlier steps, and a one-hot `code` of what is new.

    The prior guesses the code from the memory, and the posterior also sees the observation.
    Their chances are `[row, class, group]`; all else is `[row, size]`.
    """

    def __init__(self, settings: DreamerNetworkSettings, sensed: int, actions: int) -> None:
        self._shape, memory = [settings.classes, settings.groups], settings.memory_size
        code, width = settings.classes * settings.groups, max(settings.hidden_sizes, default=memory)
        self._action_gain = (settings.groups / 2) ** 0.5  # lest the code's ones drown it out
        self._mix = MLP((code + actions, width), "silu", "mix_", "rms")
        self._cell = Cell("gru", width, memory)
        self._prior = MLP((memory, width, code), "silu", "prior_", "rms")
        self._embed = MLP((sensed, width), "silu", "glance_", "rms")
        self._recall = MLP((memory, width), "silu", "recall_", "rms")
        self._posterior = MLP((width, code), "silu", "posterior_", "rms")
        self.networks: list[Any] = [self._mix, self._cell, self._prior]
        self.networks += self._embed, self._recall, self._posterior

    def prior(self, params: Params, memory: Array, xp: Any = np) -> Array:
        return self._chances(self._prior.apply(params, memory, xp), xp)

    def embed(self, params: Params, sensed: Array, xp: Any = np) -> Array:
        """The observation's part of the posterior, which a sequence can work out beforehand."""
        return self._embed.apply(params, sensed, xp)

    def posterior(self, params: Params, memory: Array, embed: Array, xp: Any = np) -> Array:
        hidden = silu(rms_norm(self._recall.apply(params, memory, xp) + embed, xp), xp)
        return self._chances(self._posterior.apply(params, hidden, xp), xp)

    def draw(self, chances: Array, gumbel: Array, xp: Any = np) -> Array:
        """A code, whose gradient is that of its chances. Without noise, the likeliest."""
        scores = xp.log(stop_gradient(chances, xp)) + xp.reshape(gumbel, chances.shape)
        code = xp.astype(scores == xp.max(scores, axis=-2, keepdims=True), chances.dtype)
        return xp.reshape(code + (chances - stop_gradient(chances, xp)), [chances.shape[0], -1])

    def advance(
        self, params: Params, memory: Array, code: Array, action: Array, xp: Any = np
    ) -> Array:
        """The next memory."""
        mixed = self._mix.apply(params, xp.concat([code, self._action_gain * action], axis=-1), xp)
        return self._cell.apply(params, silu(rms_norm(mixed, xp), xp), memory, xp)

    def _chances(self, logits: Array, xp: Any) -> Array:
        return unimix(xp.reshape(logits, [-1, *self._shape]), xp, axis=-2)
