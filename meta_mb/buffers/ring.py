"""A bounded store of rows."""

from collections.abc import Mapping

import numpy as np

from meta_mb.core import Tree
from meta_mb.core.arrays import assigned


class RingBuffer:
    """The newest `capacity` rows of some named columns, in arrays that are allocated once."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._columns: dict[str, np.ndarray] = {}
        self.added = 0

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def __getitem__(self, name: str) -> np.ndarray:
        """A view of one column's filled rows, which are not in order of age."""
        return self._columns[name][: len(self)]

    def rows(self, index: np.ndarray | slice) -> dict[str, np.ndarray]:
        """Some filled rows of every column."""
        return {name: self[name][index] for name in self._columns}

    def add(self, rows: Mapping[str, np.ndarray]) -> None:
        """Store rows in place of the oldest."""
        self._allocate(rows)
        count = len(next(iter(rows.values())))
        self.added += count
        places = self.newest(count)
        for name, values in rows.items():
            self._columns[name] = assigned(
                self._columns[name], places, values[count - len(places) :]
            )

    def newest(self, count: int) -> np.ndarray:
        """The indices of up to `count` newest rows, oldest first."""
        return np.arange(self.added - min(count, len(self)), self.added) % self.capacity

    def state(self) -> Tree:
        return {"added": self.added, "columns": {name: self[name] for name in self._columns}}

    def restore(self, state: Tree) -> None:
        columns = state["columns"]
        self._columns, self.added = {}, int(state["added"])
        self._allocate(columns)
        for name, values in columns.items():
            self[name][:] = values

    def _allocate(self, rows: Mapping[str, np.ndarray]) -> None:
        for name, values in rows.items():
            if name not in self._columns:
                self._columns[name] = np.zeros((self.capacity, *values.shape[1:]), values.dtype)
