"""Acting on plain observations, for a policy that was trained on trials."""

from typing import Any

import numpy as np

from meta_mb.core import EnvSpec, Params
from meta_mb.core.arrays import Array
from meta_mb.policies.policy import Acted, Policy, SteppingPolicy


class TrialPolicy(SteppingPolicy):
    """Keeps the inputs of `environments.trials` in its state, before the `inner` policy's own.

    Args:
        spec: Of the environment itself.
    """

    def __init__(self, inner: Policy, spec: EnvSpec) -> None:
        super().__init__(spec)
        self.inner, self.stochastic, self._width = inner, inner.stochastic, spec.action_width

    def init(self, rng: np.random.Generator) -> Params:
        return self.inner.init(rng)

    def first_state(self, params: Params, obs: Array, xp: Any = np) -> Array:
        inputs = np.zeros_like(obs[..., :1]) + np.float32(np.arange(self._width + 2) > self._width)
        return np.concatenate([inputs, self.inner.first_state(params, obs)], -1)

    def with_reward(self, state: Array, rewards: Array) -> Array:
        return _replaced(state, self._width, rewards[..., None])

    def next_episode(self, params: Params, obs: Array, state: Array) -> Array:
        return _replaced(state, self._width + 1, np.ones_like(state[..., :1]))

    def step_rows(self, params: Params, obs: Array, state: Array, noise: Array) -> Acted:
        inputs, hidden = np.split(state, [self._width + 2], -1)
        actions, extras, following = self.inner.step(
            params, np.concatenate([obs, inputs], -1), hidden, noise
        )
        parts: Any = self.spec.encode(actions), np.zeros_like(inputs[..., :2]), following
        return actions, extras, np.concatenate(parts, -1, dtype=np.float32)


def _replaced(state: Array, place: int, column: Array) -> Array:
    parts = state[..., :place], column, state[..., place + 1 :]
    return np.concatenate(parts, -1, dtype=np.float32)
