"""What agents with a latent model share: repeated actions, and notes for replay."""

from abc import abstractmethod
from typing import Any

import numpy as np

from meta_mb.core import EnvSpec, Params, UserError
from meta_mb.core.arrays import Array
from meta_mb.core.settings import LatentSettings
from meta_mb.networks.cells import Cell
from meta_mb.networks.network import Module, Networks
from meta_mb.networks.scaling import scaling
from meta_mb.policies.policy import Acted, SteppingPolicy

Notes = dict[str, np.ndarray]
"""What replay keeps of each decision. `memory` is the hidden state before its observation."""


class LatentPolicy(SteppingPolicy):
    """Its parameters hold a model too. It `decide`s on every `action_repeat`-th step.

    Its recurrent state is the episode's age, the action that is being held, and a `memory`: the
    hidden state. So it repeats actions by itself, in any environment.

    Attributes:
        modules: All networks that have weights.
        zero_initialized: Those whose output layer is initialised to zero.
    """

    modules: list[Module | Cell]
    zero_initialized: list[Module]
    settings: LatentSettings

    def __init__(self, spec: EnvSpec, settings: LatentSettings, networks: Networks) -> None:
        if not spec.bounded().all():
            raise UserError("this method needs finite bounds on the actions; give the space some")
        super().__init__(spec)
        self.settings, self.networks = settings, networks

    def sections(self) -> dict[str, Any]:
        return {"policy": self.settings.to_json()}

    @abstractmethod
    def blank_notes(self, obs: np.ndarray) -> Notes:
        """The notes of an episode, given its observations, in which another policy acted."""

    @abstractmethod
    def decide(
        self, params: Params, obs: np.ndarray, memory: np.ndarray, noise: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Notes]:
        """Encoded actions, the next memory, and any notes but `memory`. All are `[row, ...]`."""

    @abstractmethod
    def first_memory(self, obs: np.ndarray) -> np.ndarray:
        """The memory of an episode that begins with each of these observations."""

    def init(self, rng: np.random.Generator) -> Params:
        """`steps` and `updates` count the training so far.

        The networks predict rewards less `reward_offset`, in units of `reward_scale`.
        """
        size = self.spec.observation_size
        params = scaling(np.zeros(size), np.ones(size))
        for module in self.modules:
            zeroed = [x for x in self.zero_initialized if x is module]
            params |= zeroed[0].init(rng, 0) if zeroed else module.init(rng)
        counts = {name: np.zeros(1, np.int64) for name in ("steps", "updates")}
        units = {name: np.zeros(1, np.float32) for name in ("reward_offset", "reward_scale")}
        return params | counts | units

    def trainable(self, params: Params) -> Params:
        return {name: params[name] for module in self.modules for name in module.names}

    def with_scaling(self, params: Params, mean: np.ndarray, scale: np.ndarray) -> Params:
        return params | scaling(mean, scale)

    def first_state(self, params: Params, obs: Array, xp: Any = np) -> Array:
        held = np.zeros((*obs.shape[:-1], 1 + self.spec.action_width))
        return np.concatenate([held, self.first_memory(obs)], axis=-1, dtype=np.float32)

    def step_rows(
        self, params: Params, obs: np.ndarray, state: np.ndarray, noise: np.ndarray
    ) -> Acted:
        """The extras are the `age` and the notes, which count only where a decision was due."""
        age, actions, memory = np.split(state.copy(), [1, 1 + self.spec.action_width], axis=-1)
        notes = self.blank_notes(obs) | {"memory": memory.copy()}
        due = age[:, 0] % self.settings.action_repeat == 0
        if due.any() and not self.searches:  # all rows alike, as `export` needs it
            decided, remembered, found = self.decide(params, obs, memory, noise)
            actions = np.where(due[:, None], decided, actions)
            memory, notes = np.where(due[:, None], remembered, memory), notes | found
        elif due.any():
            actions[due], memory[due], found = self.decide(
                params, obs[due], memory[due], noise[due]
            )
            for name, x in found.items():
                notes[name][due] = x
        state = np.concatenate([age + 1, actions, memory], axis=-1)
        return self.spec.decode(actions), notes | {"age": age[:, 0].astype(int)}, state
