"""Cutting episodes, which arrive in segments, into overlapping blocks."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from meta_mb.core import Trajectories, Tree, UserError

Columns = dict[str, np.ndarray]
_STEP = ("observations", "actions", "rewards", "next_observations", "terminated", "truncated")


class Block(NamedTuple):
    """Successive decisions of one episode, and a last entry for the observation after them.

    Attributes:
        entries: `observations`; `actions`; `rewards`, summed over an action's repeats; `ends`,
            which marks the observation on which the episode terminated; how many decisions lie
            `ahead` in the block; and the policy's notes.
        starts: A sequence may begin at so many first entries. The others only complete one.
    """

    entries: Columns
    starts: int


class BlockCutter:
    """Each decision is a start of just one block, which holds the `length` from there on.

    A row of a batch may go on with an episode: its extras then name the `lane`, or copy of the
    environment, and give each step's `age`. Any other row was not gathered by this policy.

    Args:
        size: The least starts of a block, unless its episode ends.
        repeat: Real steps in a decision.
        blank_notes: Gives the policy's notes for an episode's observations.
    """

    def __init__(
        self, size: int, length: int, repeat: int, blank_notes: Callable[[np.ndarray], Columns]
    ) -> None:
        self._size, self._overlap, self._repeat = size, length - 1, repeat
        self._blank_notes = blank_notes
        self._open: dict[str, Columns] = {}

    def cut(self, batch: Trajectories) -> list[Block]:
        """The blocks that a batch completes."""
        extras, blocks = dict(batch.extras), list[Block]()
        lanes = extras.pop("lane", None)
        columns = {name: getattr(batch, name) for name in _STEP} | extras
        for row in np.ndindex(batch.valid.shape[:2]):
            for steps in _episodes({name: x[row][batch.valid[row]] for name, x in columns.items()}):
                if lanes is None:
                    blocks += self._whole(self._aligned(steps))
                else:
                    blocks += self._extend(str(lanes[row]), steps)
        return blocks

    def state(self) -> Tree:
        return dict(self._open)

    def restore(self, state: Tree) -> None:
        self._open = dict(state)

    def _extend(self, lane: str, steps: Columns) -> Iterator[Block]:
        held = self._open.pop(lane, None)
        if held and held["age"][-1] + 1 == steps["age"][0]:
            steps = {name: np.concatenate([held[name], x]) for name, x in steps.items()}
        else:  # an episode was given up, or its beginning came some other way
            yield from self._whole(held) if held else ()
            steps = _part(steps, np.s_[-steps["age"][0] % self._repeat :])
        if (steps["terminated"] | steps["truncated"]).any():
            yield from self._whole(steps)
            return
        count = len(steps["age"]) // self._repeat
        if (starts := count - self._overlap) >= self._size:
            yield Block(self._entries(_part(steps, np.s_[: count * self._repeat])), starts)
            steps = _part(steps, np.s_[starts * self._repeat :])
        if len(steps["age"]):
            self._open[lane] = steps

    def _whole(self, steps: Columns) -> Iterator[Block]:
        """A last decision that was cut short counts only if the episode ended in it."""
        count = len(steps["rewards"])
        count -= 0 if (steps["terminated"] | steps["truncated"]).any() else count % self._repeat
        if count:
            entries = self._entries(_part(steps, np.s_[:count]))
            yield Block(entries, len(entries["ahead"]) - 1)

    def _aligned(self, steps: Columns) -> Columns:
        """Another policy's steps, from their first decision on."""
        changes = np.flatnonzero(np.diff(steps["actions"], axis=0).any(axis=-1)) + 1
        phases = np.unique(changes % self._repeat)
        if len(phases) > 1:
            raise UserError(
                f"the given steps do not hold each action for {self._repeat} steps; "
                "use --policy.action-repeat 1"
            )
        return _part(steps, np.s_[phases.sum() :])

    def _entries(self, steps: Columns) -> Columns:
        firsts = np.arange(0, len(steps["rewards"]), self._repeat)
        obs, ahead = steps["observations"][firsts], np.arange(len(firsts), -1, -1, dtype=np.int32)
        notes = {k: x[firsts] for k, x in steps.items() if k not in (*_STEP, "age")}
        kept = (notes or self._blank_notes(obs)) | {"actions": steps["actions"][firsts]}
        return {name: np.concatenate([x, x[-1:]]) for name, x in kept.items()} | {
            "observations": np.concatenate([obs, steps["next_observations"][-1:]]),
            "rewards": np.array([*np.add.reduceat(steps["rewards"], firsts), 0], np.float32),
            "ends": (ahead == 0) & steps["terminated"][-1],
            "ahead": ahead,
        }


def _part(steps: Columns, which: slice) -> Columns:
    return {name: x[which] for name, x in steps.items()}


def _episodes(steps: Columns) -> Iterator[Columns]:
    ends = np.flatnonzero(steps["terminated"] | steps["truncated"]) + 1
    edges = np.unique([0, *ends, len(steps["rewards"])])
    return (_part(steps, np.s_[a:b]) for a, b in pairwise(edges))
