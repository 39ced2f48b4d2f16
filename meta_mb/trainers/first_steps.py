"""A run's first real steps, from which it finds how much history its environment needs."""

import numpy as np

from meta_mb.core import EnvSpec, Trajectories, Tree
from meta_mb.core.arrays import numbered, unnumbered
from meta_mb.core.history import episode_rows
from meta_mb.core.trajectories import STEP_COLUMNS, Steps
from meta_mb.environments.history_length import (
    LEAST_STEPS,
    MOST_STEPS,
    HistoryChoice,
    find_history,
)
from meta_mb.runs.episodes import joined


class FirstSteps:
    """Gathers batches until there are enough steps.

    Args:
        keeps_all: Keep more than the choice needs, for learners that start again from them.

    Attributes:
        batches, taken: How many batches, and steps, the run has taken itself.
    """

    def __init__(self, keeps_all: bool) -> None:
        self._keeps_all, self._parts = keeps_all, list[Steps]()
        self.batches = self.taken = 0

    @property
    def are_enough(self) -> bool:
        return self._count() >= LEAST_STEPS

    def add(self, batch: Trajectories, is_given: bool = False) -> None:
        if not is_given:
            self.batches, self.taken = self.batches + 1, self.taken + int(batch.valid.sum())
        if batch.valid.any() and (self._keeps_all or self._count() < MOST_STEPS):
            self._parts.append({x: getattr(batch, x)[batch.valid] for x in STEP_COLUMNS})

    def choice(self, spec: EnvSpec) -> HistoryChoice:
        return find_history(self.episodes(MOST_STEPS), spec)

    def episodes(self, most: int | None = None) -> Steps:
        """The steps by episode. Only the last of each is truncated."""
        episodes = episode_rows(steps := joined(self._parts))
        order = np.concatenate(episodes)[:most]
        lasts = [order[-1], *(episode[-1] for episode in episodes)]
        steps["truncated"] = np.isin(np.arange(self._count()), lasts) & ~steps["terminated"]
        return {name: x[order] for name, x in steps.items()}

    def state(self) -> Tree:
        return {"batches": self.batches, "taken": self.taken, "buffer": numbered(self._parts)}

    def restore(self, state: Tree) -> None:
        self.batches, self.taken = int(state["batches"]), int(state["taken"])
        self._parts = unnumbered(state["buffer"])

    def _count(self) -> int:
        return sum(len(part["rewards"]) for part in self._parts)
