"""One step of a trained policy, with all that it carries from step to step in one array."""

from typing import NamedTuple

import numpy as np

from meta_mb.core import Params
from meta_mb.core.arrays import Array
from meta_mb.core.history import advanced, begun
from meta_mb.policies.masks import masked_step
from meta_mb.policies.policy import Acted, Policy


class Controller(NamedTuple):
    """Works on `[row, size]` arrays, and checks nothing, so that `export` can trace it.

    With a history, a state begins with what the policy saw last and the action that it then chose.
    Its own recurrent state follows.
    """

    policy: Policy
    params: Params

    def state_size(self, obs: Array) -> int:
        memory = self.policy.first_state(self.params, self._first_seen(obs))
        return self._edges[-1] + (0 if memory is None else memory.shape[-1])

    def recalled(
        self, obs: Array, state: Array | None, begins: Array | None, rewards: Array | None
    ) -> tuple[Array, Array | None]:
        """What the policy sees, and its own recurrent state.

        Args:
            begins: `[row, 1]`; true where another episode of the same task begins.
            rewards: `[row]`; of the step before.
        """
        policy, seen = self.policy, self._first_seen(obs)
        if state is None:
            return seen, policy.first_state(self.params, seen)
        before, action, memory = np.split(state, self._edges, -1)
        if policy.spec.history:
            following = advanced(policy.spec, before, action, obs)
            seen = following if begins is None else np.where(begins, seen, following)
        if not memory.shape[-1]:
            return seen, None
        memory = memory if rewards is None else policy.with_reward(memory, rewards)
        if begins is not None:
            memory = np.where(begins, policy.next_episode(self.params, seen, memory), memory)
        return seen, memory

    def step(
        self, seen: Array, memory: Array | None, noise: Array, forbidden: Array | None = None
    ) -> Acted:
        """The actions, their extras and the next state, from what `recalled` gave."""
        actions, extras, state = masked_step(
            self.policy, self.params, seen, memory, noise, forbidden
        )
        if self.policy.spec.history:
            kept = [seen, actions] if state is None else [seen, actions, state]
            state = np.concatenate(kept, -1, dtype=np.float32)
        return actions, extras, state

    @property
    def _edges(self) -> list[int]:
        spec = self.policy.spec
        return (np.cumsum([spec.observation_size, spec.action_size]) * bool(spec.history)).tolist()

    def _first_seen(self, obs: Array) -> Array:
        return begun(self.policy.spec, obs) if self.policy.spec.history else obs
