"""Replay of sequences."""

import numpy as np

from meta_mb.buffers.blocks import Block, Columns
from meta_mb.buffers.replay import PrioritizedReplayBuffer
from meta_mb.core import Tree, UserError


class SequenceReplay(PrioritizedReplayBuffer):
    """Blocks lie end to end in the ring, so none needs padding. Only their starts have priority.

    The oldest entries are overwritten first, so whatever follows a start is always intact.
    """

    def __init__(self, capacity: int, length: int, power: float, correction: float) -> None:
        if capacity <= length:
            raise UserError(f"replay.capacity must be at least {length + 1}, to hold a sequence")
        super().__init__(capacity, power, correction)
        self._offsets = np.arange(length + 1)

    @property
    def is_empty(self) -> bool:
        return not self._tree.total

    def store(self, block: Block, errors: np.ndarray | None = None) -> None:
        """Starts without `errors` get the highest priority so far."""
        count = len(block.entries["ahead"])
        self.add(block.entries)
        places = self.newest(count)
        numbers = np.arange(count - len(places), count)
        is_start = numbers < block.starts
        self._tree.set(places[~is_start], 0.0)
        if errors is not None and is_start.any():
            self.update_priorities(places[is_start], errors[numbers[is_start]])

    def draw(self, shape: tuple[int, int], rng: np.random.Generator) -> tuple[np.ndarray, Tree]:
        """The starts, and `[update, sequence, length + 1]` entries from each on.

        Past its block's end, a sequence repeats the last entry, with nothing `ahead`. There are
        also the entries' `places`, and for each sequence its `weights` and its `age` in entries.
        """
        starts, weights = self._choose(shape, rng)
        offsets = np.minimum(self._offsets, self["ahead"][starts][..., None])
        places = (starts[..., None] + offsets) % self.capacity
        age = (self.added - 1 - starts) % self.capacity
        return starts, self.rows(places) | {
            "places": places,
            "weights": np.float32(weights),
            "age": age,
        }

    def revise(self, places: np.ndarray, notes: Columns) -> None:
        """Replace some of the policy's notes."""
        for name, x in notes.items():
            self[name][places] = x
