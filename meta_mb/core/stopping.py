"""Giving up long work once a signal has waited too long for it."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Protocol


class Stop(Protocol):
    @property
    def pending(self) -> bool: ...

    @property
    def is_overdue(self) -> bool: ...

    def check(self) -> None: ...


_stop: ContextVar[Stop | None] = ContextVar("stop", default=None)


@contextlib.contextmanager
def obeying(stop: Stop | None) -> Iterator[None]:
    """Let the work in the block, on this thread, see the request."""
    token = _stop.set(stop)
    try:
        yield
    finally:
        _stop.reset(token)


def is_pending() -> bool:
    """Whether a signal has come, so that nothing should begin that cannot be given up."""
    return (stop := _stop.get()) is not None and stop.pending


def is_overdue() -> bool:
    """Whether work should end now, and hand on what it has."""
    return (stop := _stop.get()) is not None and stop.is_overdue


def raise_if_overdue() -> None:
    """For work of which nothing needs keeping. It raises `Interrupted`."""
    if (stop := _stop.get()) is not None and stop.is_overdue:
        stop.check()
