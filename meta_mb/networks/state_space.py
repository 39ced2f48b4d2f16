"""Dreamer's recurrent state-space model."""

from typing import Any

import numpy as np

from meta_mb.core.arrays import Array, Params
from meta_mb.core.settings import DreamerNetworkSettings
from meta_mb.networks.cells import Cell
from meta_mb.networks.mlp import MLP, held, normed, silu
from meta_mb.networks.squashing import log_softmax

_UNIFORM_SHARE = 0.01


def softened(logits: Array, xp: Any = np, axis: int = -1) -> Array:
    """Chances with a little of the uniform distribution, so that no logarithm runs away."""
    chances = xp.exp(log_softmax(logits, xp, axis))
    return (1 - _UNIFORM_SHARE) * chances + _UNIFORM_SHARE / logits.shape[axis]


class StateSpace:
    """A state is a `memory` of all earlier steps, and a one-hot `code` of what is new.

    The prior guesses the code from the memory, and the posterior also sees the observation.
    Their chances are `[row, class, group]`; all else is `[row, size]`.
    """

    def __init__(self, settings: DreamerNetworkSettings, sensed: int, actions: int) -> None:
        self._shape, memory = [settings.classes, settings.groups], settings.memory_size
        code, width = settings.classes * settings.groups, max(settings.hidden_sizes, default=memory)
        self._action_gain = (settings.groups / 2) ** 0.5  # lest the code's ones drown it out
        self._mix = MLP((code + actions, width), "normed", "mix_")
        self._cell = Cell("gru", width, memory)
        self._prior = MLP((memory, width, code), "normed", "prior_")
        self._glance = MLP((sensed, width), "normed", "glance_")
        self._recall = MLP((memory, width), "normed", "recall_")
        self._posterior = MLP((width, code), "normed", "posterior_")
        self.networks: list[Any] = [self._mix, self._cell, self._prior]
        self.networks += self._glance, self._recall, self._posterior

    def prior(self, params: Params, memory: Array, xp: Any = np) -> Array:
        return self._chances(self._prior(params, memory, xp), xp)

    def glance(self, params: Params, sensed: Array, xp: Any = np) -> Array:
        """The observation's part of the posterior, which a sequence can work out beforehand."""
        return self._glance(params, sensed, xp)

    def posterior(self, params: Params, memory: Array, glance: Array, xp: Any = np) -> Array:
        hidden = silu(normed(self._recall(params, memory, xp) + glance, xp), xp)
        return self._chances(self._posterior(params, hidden, xp), xp)

    def draw(self, chances: Array, gumbel: Array, xp: Any = np) -> Array:
        """A code, whose gradient is that of its chances. Without noise, the likeliest."""
        scores = xp.log(held(chances, xp)) + xp.reshape(gumbel, chances.shape)
        code = xp.astype(scores == xp.max(scores, axis=-2, keepdims=True), chances.dtype)
        return xp.reshape(code + (chances - held(chances, xp)), [chances.shape[0], -1])

    def advance(
        self, params: Params, memory: Array, code: Array, action: Array, xp: Any = np
    ) -> Array:
        """The next memory."""
        mixed = self._mix(params, xp.concat([code, self._action_gain * action], axis=-1), xp)
        return self._cell(params, silu(normed(mixed, xp), xp), memory, xp)

    def _chances(self, logits: Array, xp: Any) -> Array:
        return softened(xp.reshape(logits, [-1, *self._shape]), xp, axis=-2)
