"""Posterior sampling: one code of the task for each episode."""

from typing import Any

import numpy as np

from meta_mb.core.arrays import Array, Params
from meta_mb.policies.context import ContextPolicy


class PEARLPolicy(ContextPolicy):
    """Draws its code as an episode begins, and keeps that at the end of its state, with a 1.

    Without noise, the code is the posterior's mean.
    """

    kind = "pearl"

    def noise(self, shape: tuple[int, ...], rng: np.random.Generator | None) -> np.ndarray:
        own = (*shape, self.encoder.size)
        more = np.zeros(own, np.float32) if rng is None else rng.standard_normal(own, np.float32)
        return np.concatenate([self.inner.noise(shape, rng), more], axis=-1)

    def first_state(self, params: Params, obs: Array, xp: Any = np) -> Array:
        undrawn = np.zeros_like(obs[..., :1], np.float32) + np.zeros(
            self.encoder.size + 1, np.float32
        )
        return np.concatenate([super().first_state(params, obs), undrawn], axis=-1)

    def _code(self, evidence: Array, own: Array, noise: Array) -> tuple[Array, Array]:
        mean, variance = self.encoder.posterior(evidence[:, 0])
        kept, is_drawn = np.split(own, [self.encoder.size], -1)
        drawn = mean + np.sqrt(variance) * noise[:, self.spec.action_width :]
        code = np.where(is_drawn > 0, kept, drawn)
        return code, np.concatenate([code, np.ones_like(is_drawn)], axis=-1)
