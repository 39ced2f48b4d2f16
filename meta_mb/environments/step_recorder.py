"""Taking down the real steps of training as they happen."""

import contextlib
import uuid
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from meta_mb.core.trajectories import STEP_COLUMNS, BatchStep, RecordedSteps


class StepRecorder:
    """Sees every reset and step of an environment's copies, and hands the steps on in chunks.

    Args:
        is_eager: Also hand on each step by itself, at once, so that not even a crash loses it.

    Attributes:
        sink: Where they go. Without one, nothing is recorded.
    """

    def __init__(self, is_eager: bool = False) -> None:
        self.sink: Callable[[RecordedSteps], None] | None = None
        self._is_eager, self._is_paused, self._episodes = is_eager, False, 0
        self._latest: dict[int, tuple[int, np.ndarray]] = {}  # by copy: episode and observation
        self._steps: list[tuple[int, tuple[np.ndarray, ...]]] = []
        self._ticket = uuid.uuid4().hex

    def reset(self, rows: np.ndarray, obs: np.ndarray) -> None:
        if self.sink is None:
            return
        if self._is_eager:
            self.flush()
        for row, first in zip(rows.tolist(), obs.copy(), strict=True):
            self._latest[row], self._episodes = (self._episodes, first), self._episodes + 1

    def step(self, rows: np.ndarray, actions: np.ndarray, step: BatchStep) -> None:
        if self.sink is None:
            return
        outcomes = map(np.array, (actions, step.rewards, step.observations, *step[2:4]))
        for number, (row, *taken) in enumerate(zip(rows.tolist(), *outcomes, strict=True)):
            episode, obs = self._latest[row]
            self._latest[row] = episode, taken[2]
            if self._is_paused or (step.failed is not None and step.failed[number]):
                continue
            self._steps.append((episode, values := (obs, *taken)))
            if self._is_eager:
                self.sink(RecordedSteps(self._ticket, _columns([values]), is_whole=False))

    def flush(self) -> None:
        """Hand on the steps so far, by episode. Where one is not over, it counts as truncated."""
        if self.sink is None or not self._steps:
            return
        episodes, steps = zip(*sorted(self._steps, key=lambda step: step[0]), strict=True)
        ticket, self._ticket, self._steps = self._ticket, uuid.uuid4().hex, []
        columns = _columns(steps)
        columns["truncated"] |= (np.diff(episodes, append=-1) != 0) & ~columns["terminated"]
        self.sink(RecordedSteps(ticket, columns, is_whole=True))

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Leave out the steps that are taken in the block."""
        before, self._is_paused = self._is_paused, True
        try:
            yield
        finally:
            self._is_paused = before


def _columns(steps: Sequence[tuple[np.ndarray, ...]]) -> dict[str, np.ndarray]:
    return dict(zip(STEP_COLUMNS, map(np.array, zip(*steps, strict=True)), strict=True))
