"""A run's `episodes/` folder, which holds each real step of training once."""

import threading
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from meta_mb.core import EnvSpec
from meta_mb.core.trajectories import RecordedSteps, Steps
from meta_mb.runs.episodes import (
    EPISODES_FOLDER,
    JOURNAL_SUFFIX,
    append_to_journal,
    as_table,
    read_episodes,
    read_journal,
    write_episodes,
)
from meta_mb.runs.files import writing

_UNCOUNTED = "uncounted-"


class Recorder:
    """Writes steps as they happen, into `uncounted-*` files. Those that the log counts get numbers.

    Steps that no report will ever count, since their worker or their run died, are *strays*.

    Args:
        count: The numbered files that the snapshot knows. Later ones become strays.
        is_robot: No step is ever deleted as a repeat.
    """

    def __init__(self, run: Path, spec: EnvSpec, count: int, is_robot: bool = False) -> None:
        self._is_robot = is_robot
        self._folder, self._spec, self.count = run / EPISODES_FOLDER, spec.plain, count
        self._paths: dict[str, Path] = {}  # by ticket
        self._sizes: dict[Path, int] = {}
        self._lock = threading.Lock()
        with writing(self._folder):
            self.close()
            for path in sorted(self._folder.glob("[0-9]" * 9 + ".npz")):
                if int(path.stem) >= count:
                    path.rename(
                        path.with_name(f"{_UNCOUNTED}{path.stat().st_mtime_ns}-{path.name}")
                    )
        self._strays = sorted(self._folder.glob(f"{_UNCOUNTED}*.npz"))

    def add(self, recorded: RecordedSteps) -> None:
        """Put steps on disk. Any thread may call this."""
        with self._lock:
            if (path := self._paths.get(recorded.ticket)) is None:
                with writing(self._folder):
                    self._folder.mkdir(exist_ok=True)
                name = f"{_UNCOUNTED}{time.time_ns()}-{recorded.ticket[:8]}.npz"
                path = self._paths[recorded.ticket] = self._folder / name
            if recorded.is_whole:
                self._finish(path, recorded.steps)
            else:
                append_to_journal(path.with_suffix(JOURNAL_SUFFIX), recorded.steps)

    def commit(self, tickets: Iterable[str] | None, steps: int) -> list[Steps]:
        """Number the files of a report of so many steps, and give any strays to count beside it.

        A simulator that is run again from a snapshot takes the strays' very steps once more. They
        are then deleted, so that the run goes on exactly as an unbroken one.

        Args:
            tickets: Of all that was recorded while the report was made. None: of all so far.
        """
        with self._lock, writing(self._folder):
            paths = [self._paths.pop(x) for x in list(self._paths if tickets is None else tickets)]
            paths = [path for path in paths if path in self._sizes or self._close_journal(path)]
            sizes, own = [self._sizes.pop(path) for path in paths], list[Path]()
            while paths and steps > 0:
                own, steps = [paths.pop(), *own], steps - sizes.pop()
            self._strays += paths
            strays = [] if not own or self._delete_repeated(own) else self.take_strays()
            self._number(own)
        return strays

    def take_strays(self) -> list[Steps]:
        """Number them, and give their steps."""
        strays, self._strays = self._strays, []
        parts = [read_episodes(path, self._spec) for path in strays]
        with writing(self._folder):
            self._number(strays)
        return parts

    def close(self) -> None:
        """Turn what is left of journals into episode files."""
        with self._lock:
            for journal in self._folder.glob(f"*{JOURNAL_SUFFIX}"):
                self._close_journal(journal.with_suffix(".npz"))

    def _close_journal(self, path: Path) -> bool:
        journal = path.with_suffix(JOURNAL_SUFFIX)
        if not path.exists() and (steps := read_journal(journal, self._spec)):
            self._finish(path, steps)
        journal.unlink(missing_ok=True)
        return path in self._sizes

    def _finish(self, path: Path, steps: Steps) -> None:
        write_episodes(path, steps, self._spec)
        self._sizes[path] = len(steps["rewards"])
        with writing(path):
            path.with_suffix(JOURNAL_SUFFIX).unlink(missing_ok=True)

    def _delete_repeated(self, paths: list[Path]) -> bool:
        """Delete the oldest strays, as far as these files hold all their steps. Were there any?"""
        if not (count := len(self._strays)) or self._is_robot:
            return False
        known = [episode for path in paths for episode in self._episodes(path)]
        while self._strays:
            for begun in self._episodes(self._strays[0]):
                if (whole := next((x for x in known if x.startswith(begun)), None)) is None:
                    return len(self._strays) < count
                known.remove(whole)
            self._strays.pop(0).unlink()
        return True

    def _episodes(self, path: Path) -> list[bytes]:
        """Without `truncated`, which also marks where a file stops."""
        steps = read_episodes(path, self._spec)
        ends = np.flatnonzero((steps["terminated"] | steps["truncated"])[:-1]) + 1
        return [x.tobytes() for x in np.split(as_table(steps)[:, :-1], ends)]

    def _number(self, paths: list[Path]) -> None:
        for path in paths:
            path.rename(self._folder / f"{self.count:09d}.npz")
            self.count += 1
