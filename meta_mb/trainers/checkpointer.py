"""Checkpointing: when a run's snapshots are written."""

import copy
import dataclasses
import time
from collections.abc import Callable

from meta_mb.core.arrays import flatten
from meta_mb.core.settings import SnapshotSettings
from meta_mb.runs.files import writing
from meta_mb.runs.folder import RunFolder
from meta_mb.runs.snapshots import BEST, Snapshot, write_snapshot

_LARGEST_COPY = 100e6  # bytes


class Throttled:
    """Work that is repeated as often as a fraction of the run's time allows, after a `delay`."""

    def __init__(self, work: Callable[[], None], time_fraction: float, delay: float = 0) -> None:
        self._work, self._time_fraction = work, time_fraction
        self._due = time.monotonic() + delay

    def run(self, force: bool = False) -> bool:
        """Returns whether it was due."""
        start = time.monotonic()
        if is_due := force or start >= self._due:
            self._work()
            self._due = start + (time.monotonic() - start) / self._time_fraction
        return is_due


class Checkpointer:
    """Writes the newest snapshot, and the further ones that the settings ask for.

    Between two writes it keeps a copy in memory, which costs far less, to `rescue` after a failure.
    """

    def __init__(
        self,
        folder: RunFolder,
        settings: SnapshotSettings,
        take: Callable[[], Snapshot],
        first: Snapshot | None = None,
    ) -> None:
        self._folder, self._settings, self._take = folder, settings, take
        self._latest = Throttled(self._write, time_fraction=0.04)
        self._copier, self._copy = Throttled(self._keep_copy, time_fraction=0.01), first
        with writing(folder.snapshots):
            folder.snapshots.mkdir(exist_ok=True)

    def after(self, iteration: int, is_best: bool, is_urgent: bool) -> None:
        mode = self._settings.mode
        if mode == "all" or (mode == "gap" and iteration % self._settings.gap == 0):
            self.keep(f"itr_{iteration:06d}.npz")
        if self._settings.keeps_best and is_best:
            self.keep(BEST)
        if not self._latest.run(force=is_urgent):
            self._copier.run()

    def rescue(self) -> None:
        """Write the copy, if it is newer than the file."""
        if self._copy:
            write_snapshot(self._folder.latest, self._copy)

    def save(self) -> None:
        self._latest.run(force=True)

    def keep(self, name: str) -> None:
        """Write a snapshot without buffers."""
        light = dataclasses.replace(self._take(), resumable=False)
        write_snapshot(self._folder.snapshots / name, light)

    def _write(self) -> None:
        write_snapshot(self._folder.latest, self._take())
        self._copy = None

    def _keep_copy(self) -> None:
        snapshot = self._take()
        if sum(x.nbytes for x in flatten(snapshot.arrays).values()) <= _LARGEST_COPY:
            self._copy = dataclasses.replace(snapshot, arrays=copy.deepcopy(snapshot.arrays))
