"""When a run's snapshots and plot are written."""

import dataclasses
import time
from collections.abc import Callable

from meta_mb.core.settings import SnapshotSettings
from meta_mb.runs import RunFolder, Snapshot
from meta_mb.runs.files import writing
from meta_mb.runs.snapshots import write_snapshot


class Chore:
    """Work that is repeated as often as a share of the run's time allows."""

    def __init__(self, work: Callable[[], None], time_share: float) -> None:
        self._work, self._time_share = work, time_share
        self._due = 0.0

    def run(self, force: bool = False) -> None:
        start = time.monotonic()
        if force or start >= self._due:
            self._work()
            self._due = start + (time.monotonic() - start) / self._time_share


class SnapshotKeeper:
    """Writes the newest snapshot, and the further ones that the settings ask for."""

    def __init__(
        self, folder: RunFolder, settings: SnapshotSettings, take: Callable[[], Snapshot]
    ) -> None:
        self._folder, self._settings, self._take = folder, settings, take
        self._latest = Chore(lambda: write_snapshot(folder.latest, take()), time_share=0.04)
        with writing(folder.snapshots):
            folder.snapshots.mkdir(exist_ok=True)

    def after(self, iteration: int, is_best: bool, is_urgent: bool) -> None:
        mode = self._settings.mode
        if mode == "all" or (mode == "gap" and iteration % self._settings.gap == 0):
            self.keep(f"itr_{iteration:06d}.npz")
        elif mode == "best" and is_best:
            self.keep("best.npz")
        self._latest.run(force=is_urgent)

    def save(self) -> None:
        self._latest.run(force=True)

    def keep(self, name: str) -> None:
        """Write a snapshot without buffers."""
        light = dataclasses.replace(self._take(), resumable=False)
        write_snapshot(self._folder.snapshots / name, light)
