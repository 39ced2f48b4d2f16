"""An object in another process, whose methods are called by name."""

import io
import math
import pickle
import time
import traceback
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import cloudpickle

from meta_mb.core.errors import MetaMBError, RunError, UserError, describe
from meta_mb.core.secrets import redacted

PULSE = 0.5  # seconds between looks at something that is being waited for


class LostError(RunError):
    """The other process died, or did not answer in time."""


class Parcel:
    """An argument that several processes are sent. It is pickled once, for all of them.

    Attributes:
        stored: Where a kind of `Remote` has put the bytes for its processes to fetch, if it has.
    """

    def __init__(self, value: Any) -> None:
        self.pickled = packed("a worker", value)
        self.stored: Any = None


class Remote(ABC):
    """The caller's side. One call may be under way at a time.

    Attributes:
        name: What the process is, for messages.
        hear: Gets what the object tells in the middle of a call. Warnings are raised here instead.
    """

    name: str
    hear: Callable[[Any], None] = staticmethod(lambda news: None)

    def call(self, method: str, *arguments: Any, timeout: float | None = None) -> Any:
        self.submit(method, *arguments)
        return self.result(timeout)

    def submit(self, method: str, *arguments: Any) -> None:
        """Begin a call. The method gets the values of any parcels, after the other arguments."""
        parcels = [x for x in arguments if isinstance(x, Parcel)]
        others = [x for x in arguments if not isinstance(x, Parcel)]
        self.send(packed(self.name, (method, others)), *parcels)

    def result(
        self, timeout: float | None = None, meanwhile: Callable[[], None] = lambda: None
    ) -> Any:
        """What the call returned. If it raised an error, that is raised here.

        Args:
            timeout: The longest silence, in seconds.
            meanwhile: Called now and then during the wait.
        """
        heard, longest = time.monotonic(), timeout or math.inf
        while True:
            if (message := self.receive(min(PULSE, longest))) is None:
                if time.monotonic() - heard >= longest:
                    raise LostError(f"{self.name} gave no answer within {timeout:g} s")
                meanwhile()
                continue
            heard, (kind, content) = time.monotonic(), pickle.loads(message)
            if kind == "value":
                return content
            if kind == "error":
                raise self._as_ours(*content)
            if kind == "warning":
                warnings.warn(content, stacklevel=1)
            else:
                self.hear(content)

    @abstractmethod
    def stop(self, patience: float | None = None) -> None:
        """Tell the process to close its object and end, even in the middle of a call.

        It has `patience` seconds for that, or as many as it was started with.
        """

    @abstractmethod
    def close(self) -> None:
        """Stop it, wait out its patience, and then kill it."""

    @abstractmethod
    def send(self, call: bytes, *parcels: Parcel) -> None:
        """The `Server` is to get the call's bytes, followed by the parcels'."""

    @abstractmethod
    def receive(self, timeout: float) -> bytes | None:
        """The next message, or None after the timeout. A dead process raises a `LostError`."""

    def _as_ours(self, error: MetaMBError | str, trace: str) -> MetaMBError:
        if isinstance(error, UserError):
            return error
        if isinstance(error, RunError):
            failure = RunError(f"{self.name} failed: {error}")
            failure.add_note(trace)
            return failure
        return RunError(f"{self.name} failed: {error}\n{trace}")


Launch = Callable[..., Remote]
"""`launch(name, build, *arguments)` starts a process whose object is `build(*arguments)`."""


def packed(receiver: str, value: Any) -> bytes:
    try:
        return cloudpickle.dumps(value)
    except Exception as error:
        raise UserError(f"cannot hand its work to {receiver}: {describe(error)}") from error


class Server:
    """The other side. The object is built with the first call, which reports a failure to.

    Args:
        uninterrupted: Guards the build, since a half-built object could not be closed.
    """

    def __init__(
        self, recipe: bytes, uninterrupted: Callable[[], AbstractContextManager[None]]
    ) -> None:
        self._recipe, self._uninterrupted, self._object = recipe, uninterrupted, None

    def answer(self, call: bytes) -> bytes:
        try:
            if self._object is None:
                build, arguments = pickle.loads(self._recipe)
                with self._uninterrupted():
                    self._object = build(*arguments)
            method, arguments = pickle.load(parts := io.BytesIO(call))
            while parts.tell() < len(call):
                arguments.append(pickle.load(parts))
            return cloudpickle.dumps(("value", getattr(self._object, method)(*arguments)))
        except Exception as error:
            trace = redacted(traceback.format_exc())
            if not isinstance(error, MetaMBError):
                return pickle.dumps(("error", (redacted(describe(error)), trace)))
            error.args = tuple(redacted(x) if isinstance(x, str) else x for x in error.args)
            return cloudpickle.dumps(("error", (error, trace)))

    def close(self) -> None:
        served, self._object = self._object, None
        getattr(served, "close", lambda: None)()
