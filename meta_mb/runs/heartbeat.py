"""Saying what a run is doing while it has no row to show."""

import contextlib
import threading
import time
from collections.abc import Callable, Sequence

from meta_mb.core import RunError
from meta_mb.core.compile_cache import is_compiling

_FIRST_SILENCE, _LONGEST_SILENCE, _GAP = 10.0, 60.0, 30.0  # seconds
_USUAL_WAITS = 3


class Heartbeat:
    """A thread that names the stages at work, once a row takes far longer than the last one did."""

    def __init__(self, working: Callable[[], Sequence[str]], tell: Callable[[str], None]) -> None:
        self._working, self._tell = working, tell
        self._since = time.monotonic()
        self._due = self._since + _FIRST_SILENCE
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def reset(self) -> None:
        """A row has been shown."""
        now = time.monotonic()
        usual = max(_FIRST_SILENCE, _USUAL_WAITS * (now - self._since))
        self._due = now + min(usual, _LONGEST_SILENCE)
        self._since = now

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._closed.wait(_FIRST_SILENCE / 15):
            if (now := time.monotonic()) >= self._due and (stages := self._working()):
                self._due = now + _GAP
                doing = "Compiling" if is_compiling() else "Still working"
                with contextlib.suppress(RunError, OSError):  # the next row will meet it too
                    self._tell(f"{doing} after {now - self._since:.0f} s: {', '.join(stages)}")
