"""Jobs side by side, each in a process of its own."""

import os
import threading
from collections.abc import Callable, Generator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import joblib

from meta_mb.core import MetaMBError, RunError
from meta_mb.core.children import Child, thread_variables
from meta_mb.core.errors import describe
from meta_mb.core.remote import Launch, Remote
from meta_mb.core.secrets import redacted
from meta_mb_envs import usable_cores


class Job(NamedTuple):
    """Some work, and the seconds that it may take to tidy up once it is stopped."""

    work: Callable[[], Any]
    patience: float


class Done(NamedTuple):
    """What a job returned, or else its error."""

    result: Any = None
    error: str | None = None


def local_launcher(at_once: int) -> Launch:
    """Starts processes that share this machine's cores."""
    return partial(Child, variables=thread_variables(max(1, usable_cores() // at_once)))


def side_by_side(
    jobs: Mapping[str, Job], launch: Launch, at_once: int
) -> Generator[tuple[str, Done]]:
    """Each job's name and outcome, as they end. Closing this stops the rest, as Ctrl-C would."""
    with _Processes(launch) as processes:
        # A thread only waits for its job's process, so a crash there cannot break the pool.
        pool = joblib.Parallel(at_once, "threading", "generator_unordered", batch_size=1)
        yield from pool(joblib.delayed(processes.run)(name, job) for name, job in jobs.items())


def attempt(work: Callable[[], Any]) -> Done:
    """Do some work here."""
    try:
        return Done(work())
    except Exception as error:
        return Done(
            None, redacted(str(error) if isinstance(error, MetaMBError) else describe(error))
        )


class _Processes:
    def __init__(self, launch: Launch) -> None:
        self._launch, self._remotes = launch, set[Remote]()
        self._lock, self._has_ended = threading.Lock(), False

    def run(self, name: str, job: Job) -> tuple[str, Done]:
        try:
            with self._lock:
                if self._has_ended:
                    raise RunError("it was stopped")
                remote = self._launch("its process", _Worker, Path.cwd(), patience=job.patience)
                self._remotes.add(remote)
            try:
                done = remote.call("run", job.work)
            except Exception:
                self._close(remote)
                raise
            self._close(remote)
            return name, done
        except MetaMBError as failure:
            return name, Done(None, str(failure))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._has_ended, remotes = True, list(self._remotes)
        for remote in remotes:
            remote.stop()
        for remote in remotes:
            remote.close()

    def _close(self, remote: Remote) -> None:
        remote.close()
        self._remotes.discard(remote)


class _Worker:
    """In a job's process."""

    def __init__(self, folder: Path) -> None:
        os.chdir(folder)

    def run(self, work: Callable[[], Any]) -> Done:
        try:
            return attempt(work)
        except KeyboardInterrupt:
            raise SystemExit from None
