"""Stopping a run cleanly on Ctrl-C, SIGTERM or SIGHUP."""

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from meta_mb.core import Interrupted, RunError

_GRACE = 2.0  # seconds for the work in hand to end by itself


def endings() -> list[signal.Signals]:
    """The signals that would end the process without tidying up. `nohup` ignores one."""
    known = [getattr(signal, x) for x in ("SIGTERM", "SIGHUP") if hasattr(signal, x)]  # Windows
    return [x for x in known if signal.getsignal(x) != signal.SIG_IGN]


@contextlib.contextmanager
def tidy_endings() -> Iterator[None]:
    """Let those signals raise `SystemExit`, so that environments are closed and data is written."""
    numbers = endings() if threading.current_thread() is threading.main_thread() else []
    with contextlib.ExitStack() as stack:
        for number in numbers:
            previous = signal.signal(number, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, number, previous or signal.SIG_DFL)
        yield


class StopRequest:
    """Holds the first signal back until `check`, so that an iteration's real data is saved.

    A second signal stops the run at once, at its last snapshot.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._signal: int | None = None
        self._deadline = 0.0
        self._previous: dict[signal.Signals, Any] = {}

    @property
    def pending(self) -> bool:
        return self._signal is not None

    @property
    def is_overdue(self) -> bool:
        return self.pending and time.monotonic() > self._deadline

    def check(self) -> None:
        """Raise `Interrupted` if a signal has come."""
        if self._signal is not None:
            raise Interrupted(self._folder, self._signal)

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, *endings()):
                self._previous[number] = signal.signal(number, self._receive)
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        if isinstance(error, RunError):  # workers are ended if their work in hand takes too long
            self.check()

    def _receive(self, number: int, frame: object) -> None:
        self.check()
        self._deadline, self._signal = time.monotonic() + _GRACE, number
        with contextlib.suppress(OSError):  # print() is not safe in a signal handler
            os.write(2, b"\nStopping. Ctrl-C again stops at once, without saving.\n")
