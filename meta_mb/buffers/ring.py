"""A bounded store of rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from meta_mb.core import Tree
from meta_mb.core.arrays import assigned
from meta_mb.core.frames import FrameStore


class RingBuffer:
    """The newest `capacity` rows of some named columns, in arrays that are allocated once.

    Attributes:
        frames: If set, it holds the observations' images, and only `rows` gives those whole.
    """

    frames: FrameStore | None = None

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._columns: dict[str, np.ndarray] = {}
        self.added = 0

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def __getitem__(self, name: str) -> np.ndarray:
        """A view of one column's filled rows, which are not in order of age."""
        return self._columns[name][: len(self)]

    def rows(self, index: Any) -> dict[str, np.ndarray]:
        """Some filled rows of every column."""
        is_slice = isinstance(index, slice)
        rows = {k: self[k][index] if is_slice else self[k].take(index, 0) for k in self._columns}
        return self.frames.unpacked(rows) if self.frames else rows

    def add(self, rows: Mapping[str, np.ndarray]) -> None:
        """Store rows in place of the oldest."""
        rows = self.frames.packed(rows) if self.frames else rows
        self._allocate(rows)
        count = len(next(iter(rows.values())))
        self.added += count
        places = self.newest(count)
        for name, values in rows.items():
            self._columns[name] = assigned(
                self._columns[name], places, values[count - len(places) :]
            )
        if self.frames and self.added > self.capacity:
            self.frames.keep_only({name: self[name] for name in self._columns})

    def newest(self, count: int) -> np.ndarray:
        """The indices of up to `count` newest rows, oldest first."""
        return np.arange(self.added - min(count, len(self)), self.added) % self.capacity

    def state(self) -> Tree:
        frames = {"frames": self.frames.state()} if self.frames else {}
        return {"added": self.added, "columns": {x: self[x] for x in self._columns}} | frames

    def restore(self, state: Tree) -> None:
        columns = state["columns"]
        self._columns, self.added = {}, int(state["added"])
        if self.frames and columns and "observations_frames" not in columns:
            self.frames = None  # its images were stored whole
        if self.frames:
            self.frames.restore(state["frames"])
        self._allocate(columns)
        for name, values in columns.items():
            self[name][:] = values

    def _allocate(self, rows: Mapping[str, np.ndarray]) -> None:
        for name, values in rows.items():
            if name not in self._columns:
                self._columns[name] = np.zeros((self.capacity, *values.shape[1:]), values.dtype)
