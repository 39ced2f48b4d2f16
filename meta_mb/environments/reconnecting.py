"""One copy of an environment that may hang or fail, as hardware does."""

import contextlib
import re
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

import gymnasium as gym

from meta_mb.core import MetaMBError, RunError
from meta_mb.core.errors import describe
from meta_mb.core.secrets import redacted, shown_cause
from meta_mb.core.settings import RobotSettings
from meta_mb.environments.old_api import refuse_old_api
from meta_mb.environments.timeouts import CallThread, alarm, can_alarm, deferred_signals

Env = gym.Env[Any, Any]
Result = TypeVar("Result")
_SILENT_WAIT = 2.0  # seconds of closing before we say so
_CONNECTION_WORDS = re.compile("Connect|Communication|Time[dO]|Timeout|Rpc|RPC|Socket|Serial|ZMQ")
_FILE_ERRORS = (FileNotFoundError, FileExistsError, IsADirectoryError, PermissionError)
_LIBRARIES = tuple(str(Path(x).parent) for x in (gym.__file__, Path(__file__).parent))


class ConnectionLostError(RunError):
    """The connection to the environment was lost, or it did not answer in time."""


class ReconnectingEnv:
    """Opens one copy, calls it within the time-outs, and replaces it after a lost connection.

    Any other error is a bug, which no second try would cure, and ends the run.
    """

    def __init__(self, build: Callable[[], Env], settings: RobotSettings) -> None:
        self._build, self._settings = build, settings
        self._has_stepped, self._reconnects, self._faults = False, 0, 0
        self._failure: ConnectionLostError | None = None
        self._thread: CallThread | None = None
        try:
            self.env, self._is_open = self._call("opening", settings.reset_timeout, build), True
        except BaseException:
            self._stop_thread()
            raise

    def reset(self, reset: Callable[[Env], Result]) -> Result:
        """Run a function that resets the copy, reconnecting first if need be and allowed."""
        timeout = self._settings.reset_timeout
        while True:
            self._allow_reconnect()
            with contextlib.suppress(ConnectionLostError):
                if not self._is_open:
                    time.sleep(self._settings.reconnect_wait)
                    self.env, self._is_open = self._call("reconnecting", timeout, self._build), True
                return self._call("reset()", timeout, reset, self.env)

    def step(self, action: Any) -> Any:
        """What the copy's `step` gives. After a `ConnectionLostError`, only `reset` may follow."""
        try:
            result = self._call("step()", self._settings.step_timeout, self.env.step, action)
        except ConnectionLostError as error:
            if self._has_stepped:
                raise
            self._failure = None  # a copy that has never worked has a bug, not a loose cable
            raise RunError(str(error)) from error.__cause__
        self._has_stepped = True
        return result

    def note_episode(self) -> None:
        """An episode has run to its end, so earlier faults no longer count."""
        self._reconnects = 0

    def close(self) -> None:
        if self._failure and self._reconnects < self._settings.reconnects:
            warnings.warn(str(self._failure), stacklevel=1)  # no reset came to report it
        self._failure = None
        try:
            self._close_env()
        finally:
            self._stop_thread()

    @deferred_signals()
    def _close_env(self) -> None:
        """A robot may park here. A copy that takes too long over that is left behind."""
        if not self._is_open:
            return
        self._is_open, timeout = False, self._settings.close_timeout
        message = f"Waiting up to {timeout:g} s for the environment to close."
        notice = threading.Timer(_SILENT_WAIT, lambda: print(message, file=sys.stderr, flush=True))
        notice.daemon = True
        notice.start()
        try:
            if self._thread is None and can_alarm():  # on the thread that it was opened on
                with alarm(timeout):
                    self.env.close()
            else:
                self._on_thread(timeout, self.env.close)
        except TimeoutError as error:
            warnings.warn(f"the environment's close() failed: {error}", stacklevel=1)
        finally:
            notice.cancel()

    def _allow_reconnect(self) -> None:
        failure, self._failure, most = self._failure, None, self._settings.reconnects
        if failure is None:
            return
        if self._reconnects == most:
            self._failure = failure
            spent = f" (all {most} of robot.reconnects are used up)" if most else ""
            raise RunError(f"{failure}{spent}") from failure.__cause__
        self._reconnects, self._faults = self._reconnects + 1, self._faults + 1
        counts = f"try {self._reconnects} of {most}, fault {self._faults}"  # no two texts are equal
        warnings.warn(f"{failure}; reconnecting ({counts})", stacklevel=1)
        with contextlib.suppress(Exception):  # a broken device may well fail to close
            self._close_env()

    def _call(
        self, what: str, timeout: float | None, call: Callable[..., Result], *arguments: Any
    ) -> Result:
        try:
            return (
                call(*arguments) if timeout is None else self._on_thread(timeout, call, *arguments)
            )
        except Exception as error:
            if isinstance(error, MetaMBError) and what != "reconnecting":
                raise
            refuse_old_api(error)
            message = f"the environment's {what} failed: {describe(error)}"
            if what != "reconnecting" and not _is_lost_connection(error):
                raise RunError(f"{message}\n{_users_traceback(error)}") from shown_cause(error)
            self._failure = ConnectionLostError(message)
            raise self._failure from shown_cause(error)

    def _on_thread(self, timeout: float, call: Callable[..., Result], *arguments: Any) -> Result:
        self._thread = self._thread or CallThread()
        if not (future := self._thread.run(timeout, call, *arguments)).done():
            self._stop_thread()
            if call is self._build:  # a device that opens late must not stay open
                future.add_done_callback(_close_late)
            raise TimeoutError(f"no answer within {timeout:g} s")
        return future.result()

    def _stop_thread(self) -> None:
        if self._thread:
            self._thread.stop()
            self._thread = None


def _is_lost_connection(error: BaseException | None) -> bool:
    """Whether the error, or what it was raised from, is the system's or a driver's."""
    if error is None:
        return False
    if isinstance(error, _FILE_ERRORS) and (error.filename or error.errno is None):
        return str(error.filename).startswith(("/dev/", "/sys/"))  # a device, not a data file
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    is_lost = isinstance(error, OSError | EOFError) or bool(_CONNECTION_WORDS.search(names))
    return is_lost or _is_lost_connection(error.__cause__)


def _users_traceback(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(_LIBRARIES)] or frames
    lines = ["Traceback (most recent call last):\n", *traceback.format_list(own), describe(error)]
    return redacted("".join(lines))


def _close_late(opening: Future[Any]) -> None:
    if not opening.exception():
        opening.result().close()
