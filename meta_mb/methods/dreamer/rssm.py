"""Dreamer's recurrent state-space model (RSSM)."""

from typing import Any

import numpy as np

from meta_mb.core.arrays import Array, Params
from meta_mb.methods.dreamer.config import DreamerNetworkSettings
from meta_mb.networks.cells import Cell
from meta_mb.networks.mlp import MLP, rms_norm, silu, stop_gradient
from meta_mb.networks.transforms import log_softmax

_UNIMIX = 0.01


def unimix(logits: Array, xp: Any = np, axis: int = -1) -> Array:
    """Probabilities mixed with 1% of the uniform distribution, so that no logarithm runs away."""
    probs = xp.exp(log_softmax(logits, xp, axis))
    return (1 - _UNIMIX) * probs + _UNIMIX / logits.shape[axis]


class RSSM:
    """A state is deterministic (`deter`, a GRU's hidden state) and stochastic (`stoch`, one-hot).

    The prior predicts `stoch` from `deter`, and the posterior also sees the observation.
    Their probabilities are `[row, class, group]`; all else is `[row, size]`.
    """

    def __init__(self, settings: DreamerNetworkSettings, encoded: int, actions: int) -> None:
        self._shape, deter = [settings.classes, settings.groups], settings.memory_size
        stoch, width = settings.classes * settings.groups, max(settings.hidden_sizes, default=deter)
        self._action_gain = (settings.groups / 2) ** 0.5  # lest stoch's ones drown it out
        self._mix = MLP((stoch + actions, width), "silu", "mix_", "rms")
        self._cell = Cell("gru", width, deter)
        self._prior = MLP((deter, width, stoch), "silu", "prior_", "rms")
        self._embed = MLP((encoded, width), "silu", "glance_", "rms")
        self._from_deter = MLP((deter, width), "silu", "recall_", "rms")
        self._posterior = MLP((width, stoch), "silu", "posterior_", "rms")
        self.networks: list[MLP | Cell] = [self._mix, self._cell, self._prior]
        self.networks += self._embed, self._from_deter, self._posterior

    def prior(self, params: Params, deter: Array, xp: Any = np) -> Array:
        return self._probs(self._prior.apply(params, deter, xp), xp)

    def embed(self, params: Params, encoded: Array, xp: Any = np) -> Array:
        """The observation's part of the posterior, which a sequence can work out beforehand."""
        return self._embed.apply(params, encoded, xp)

    def posterior(self, params: Params, deter: Array, embed: Array, xp: Any = np) -> Array:
        hidden = silu(rms_norm(self._from_deter.apply(params, deter, xp) + embed, xp), xp)
        return self._probs(self._posterior.apply(params, hidden, xp), xp)

    def sample(self, probs: Array, gumbel: Array, xp: Any = np) -> Array:
        """A stochastic state, with straight-through gradients. Without noise, the mode."""
        scores = xp.log(stop_gradient(probs, xp)) + xp.reshape(gumbel, probs.shape)
        stoch = xp.astype(scores == xp.max(scores, axis=-2, keepdims=True), probs.dtype)
        return xp.reshape(stoch + (probs - stop_gradient(probs, xp)), [probs.shape[0], -1])

    def next_deter(
        self, params: Params, deter: Array, stoch: Array, action: Array, xp: Any = np
    ) -> Array:
        """The sequence model."""
        mixed = self._mix.apply(params, xp.concat([stoch, self._action_gain * action], axis=-1), xp)
        return self._cell.apply(params, silu(rms_norm(mixed, xp), xp), deter, xp)

    def _probs(self, logits: Array, xp: Any) -> Array:
        return unimix(xp.reshape(logits, [-1, *self._shape]), xp, axis=-2)
