"""The run folder, and the lock that keeps a second process out of it."""

import contextlib
import itertools
import json
import re
import shutil
import time
from pathlib import Path
from typing import Self

import filelock

from meta_mb.core import RunError, UserError
from meta_mb.runs.config_files import read_settings
from meta_mb.runs.episodes import EPISODES_FOLDER
from meta_mb.runs.files import PathLike, replacing
from meta_mb.runs.history import logged_iterations
from meta_mb.runs.outcome import OUTCOME, Outcome, read_outcome
from meta_mb.runs.progress import read_progress
from meta_mb.runs.record import RunRecord
from meta_mb.runs.snapshots import LATEST, read_snapshot
from meta_mb.runs.text_log import log_warnings_to


class RunFolder:
    """A locked run folder. Get one from `create` or `open`, and use it in a `with` block."""

    record: RunRecord

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.params = self.path / "params.json"
        self.progress = self.path / "progress.csv"
        self.log = self.path / "log.txt"
        self.plot = self.path / "progress.png"
        self.outcome = self.path / OUTCOME
        self.events = self.path / "tensorboard"
        self.episodes = self.path / EPISODES_FOLDER
        self.workers = self.path / "workers"
        self.latest = self.path / LATEST
        self.snapshots = self.latest.parent
        self._lock = filelock.FileLock(self.path / ".lock", blocking=False)
        self._is_new = self._made_path = False

    @classmethod
    def create(cls, path: PathLike | None, record: RunRecord) -> Self:
        """Start a run in `path`, or in a new folder under `runs/`. No result is overwritten."""
        try:
            folder = cls(_new_path(record) if path is None else path)
            folder._made_path = path is None or not folder.path.exists()
            folder.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(
                f"cannot make the run folder {error.filename}: {error.strerror}; "
                "choose another with --out"
            ) from error
        folder._acquire()
        if folder._never_began():
            folder._clear()
        if taken := [part.name for part in folder._parts() if part.exists()]:
            folder._lock.release()
            raise UserError(
                f"{folder.path} already holds a run ({taken[0]} is there). Choose another --out, "
                f"or go on with `meta-mb resume {folder.path}`."
            )
        folder._is_new = True
        try:
            folder.write_record(record)
        except RunError:
            folder._discard()
            raise
        return folder

    @classmethod
    def open(cls, path: PathLike) -> Self:
        """Take up a run again, given its folder or its newest snapshot."""
        path = Path(path)
        folder = cls(path.parent.parent if path.parts[-2:] == LATEST.parts else path)
        if not folder.params.is_file():
            raise UserError(f"{folder.path} is not a run folder: there is no {folder.params}")
        folder.record = RunRecord.from_json(read_settings(folder.params), folder.params)
        folder._acquire()
        if not folder.latest.exists() and folder._has_results():
            folder._lock.release()
            raise UserError(
                f"the run in {folder.path} has results, but its snapshot {folder.latest} is gone, "
                "and going on without it would wipe them. Put it back, or train anew into another "
                f"folder with --config {folder.params}"
            )
        return folder

    def readable_outcome(self) -> Outcome | None:
        """None if `final.json` is missing or damaged."""
        try:
            return read_outcome(self.path)
        except UserError:
            return None

    def refuse_older(self, steps: int) -> None:
        """Refuse a snapshot of so many steps if the run has finished with more."""
        if (outcome := self.readable_outcome()) and outcome.n_timesteps > steps:
            raise UserError(
                f"the run in {self.path} finished after {outcome.n_timesteps} steps, but "
                f"{self.latest} is from step {steps}, and going on from it would wipe the later "
                "results. Put the last snapshot back, or train anew into another folder with "
                f"--init-from {self.latest}"
            )

    def write_record(self, record: RunRecord) -> None:
        with replacing(self.params) as file:
            file.write(json.dumps(record.to_json(), indent=2).encode() + b"\n")
        self.record = record

    def __enter__(self) -> Self:
        log_warnings_to(self.log)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # A new run that was refused before its first snapshot must not block the corrected one.
        has_nothing = not (self.latest.exists() or self.episodes.exists())
        if isinstance(error, UserError) and self._is_new and has_nothing:
            self._discard()
        self._lock.release()

    def _has_results(self) -> bool:
        """A run may be killed between its first row and its first snapshot, but no later."""
        return self.outcome.exists() or logged_iterations(self.path) > self.snapshots.exists()

    def _never_began(self) -> bool:
        """Whether it holds a run of ours with no row, recorded step or trained weights."""
        others = {*self.snapshots.glob("*.npz"), *self.episodes.glob("*")} - {self.latest}
        try:
            RunRecord.from_json(read_settings(self.params), self.params)
            if (
                self.latest.exists()
                and read_snapshot(self.latest, "policy/").counters["iterations"]
            ):
                return False
            if self.progress.exists() and read_progress(self.progress):
                return False
        except UserError:
            return False
        return not (others or self.outcome.exists() or logged_iterations(self.path))

    def _parts(self) -> list[Path]:
        return [
            self.params,
            self.progress,
            self.log,
            self.plot,
            self.outcome,
            self.events,
            self.snapshots,
            self.episodes,
            self.workers,
        ]

    def _acquire(self) -> None:
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise UserError(f"another process is running in {self.path}") from None
        except OSError as error:
            raise UserError(f"cannot write in {self.path}: {error.strerror}") from error

    def _clear(self) -> None:
        with contextlib.suppress(OSError):
            for part in self._parts():
                if part.is_dir():
                    shutil.rmtree(part)
                else:
                    part.unlink(missing_ok=True)

    def _discard(self) -> None:
        self._clear()
        self._lock.release()
        with contextlib.suppress(OSError):
            Path(self._lock.lock_file).unlink(missing_ok=True)
            if self._made_path:
                self.path.rmdir()


def _new_path(record: RunRecord) -> Path:
    """Make a folder under `runs/` that no other run has, even one begun in the same second."""
    env = re.split("[:/]", record.settings["env"] or "env")[-1]
    stem = re.sub(r"[^\w.-]", "-", f"{record.method}-{env}-{time.strftime('%Y%m%d-%H%M%S')}")
    Path("runs").mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        path = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        with contextlib.suppress(FileExistsError):
            path.mkdir()
            break
    return path
