"""Two ways to give up on a call that hangs, and one to let a call finish."""

import contextlib
import queue
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import Any, TypeVar

Result = TypeVar("Result")


class CallThread:
    """A thread that can be left behind. A pool's would keep Python from exiting."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    def run(self, timeout: float, call: Callable[..., Result], *arguments: Any) -> Future[Result]:
        future: Future[Result] = Future()
        self._calls.put((future, call, arguments))
        wait([future], timeout)
        return future

    def stop(self) -> None:
        self._calls.put(None)

    def _serve(self) -> None:
        for future, call, arguments in iter(self._calls.get, None):
            try:
                future.set_result(call(*arguments))
            except BaseException as error:
                future.set_exception(error)


def can_alarm() -> bool:
    """Whether this is the main thread, and nobody else is using the process's one timer."""
    is_main = threading.current_thread() is threading.main_thread()
    return is_main and hasattr(signal, "setitimer") and not signal.getitimer(signal.ITIMER_REAL)[0]


class _Expired(BaseException):
    """No `except Exception` in a driver's loop catches it."""


@contextlib.contextmanager
def alarm(timeout: float) -> Iterator[None]:
    """Interrupt the block with a `TimeoutError`, without moving it to another thread."""

    def expire(number: int, frame: object) -> None:
        raise _Expired

    previous = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, min(timeout, 1e8))
    try:
        yield
    except _Expired:
        raise TimeoutError(f"no answer within {timeout:g} s") from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous or signal.SIG_DFL)


@contextlib.contextmanager
def deferred_signals() -> Iterator[None]:
    """Hold a first Ctrl-C, SIGTERM or SIGHUP back until the block ends. A second acts at once."""
    handlers: dict[int, Any] = {}
    held: list[int] = []

    def release() -> None:
        while handlers:
            signal.signal(*handlers.popitem())
        while held:
            signal.raise_signal(held.pop())

    def hold(number: int, frame: object) -> None:
        held.append(number)
        if len(held) > 1:
            release()

    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", None)):  # Windows
            if number and signal.getsignal(number) not in (None, signal.SIG_IGN):
                handlers[number] = signal.signal(number, hold)
    try:
        yield
    finally:
        release()
