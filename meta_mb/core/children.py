"""A `Remote` in a child process.

The process is started afresh, never forked, which TensorFlow would not survive. Unlike one from
`multiprocessing` it does not import the user's script, so that needs no `__main__` guard.
"""

import contextlib
import os
import pickle
import select
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from multiprocessing.connection import Connection
from typing import Any

from meta_mb.core.remote import PULSE, LostError, Parcel, Remote, Server, packed
from meta_mb.core.secrets import redacted

_START = "import sys; from meta_mb.core.children import serve; serve(*map(float, sys.argv[1:4]))"
_LONGEST_GAP = 30  # seconds, in the middle of a message
_LAST_SEND = 1  # seconds that an ending child waits for its parent to read
_TERMINATED = 128 + signal.SIGTERM  # the exit code

_parent: list[socket.socket] = []  # in a child: the way to its parent
_sending = threading.Lock()


class Child(Remote):
    """Holds `build(*arguments)`. Ctrl-C reaches only the parent, which closes its children.

    Args:
        variables: Changes to the environment variables. None unsets one.
        patience: Seconds to close its object, once it is stopped or its parent has died.
    """

    def __init__(
        self,
        name: str,
        build: Callable[..., Any],
        *arguments: Any,
        variables: Mapping[str, str | None] | None = None,
        patience: float = 4,
    ) -> None:
        self.name, self._patience, recipe = name, patience, packed(name, (build, arguments))
        ours, theirs = socket.socketpair()
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, _timeval(_LONGEST_GAP))
        self._connection = Connection(ours.detach())
        self._stopped: float | None = None
        environ = {**os.environ, **(variables or {}), "PYTHONPATH": os.pathsep.join(sys.path)}
        with theirs:
            numbers = map(str, (theirs.fileno(), os.getpid(), patience))
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, *numbers, name],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                start_new_session=True,
                env={key: value for key, value in environ.items() if value is not None},
            )
        self._sender: threading.Thread | None = None
        self.send(recipe)

    def stop(self, patience: float | None = None) -> None:
        if self._stopped is None:
            self._stopped = time.monotonic()
            self._patience = self._patience if patience is None else patience
            self._process.terminate()
            self._process.send_signal(signal.SIGCONT)  # a suspended process must close too

    def close(self) -> None:
        self.stop()
        try:
            self._process.wait(max(0.0, (self._stopped or 0) + self._patience - time.monotonic()))
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
            if self._patience:
                message = f"{self.name} had not closed after {self._patience:g} s, and was killed"
                warnings.warn(message, stacklevel=1)

    def send(self, call: bytes, *parcels: Parcel) -> None:
        """A large message goes on a thread, since a hung child would block its sender for ever."""
        earlier, call = self._sender, b"".join([call, *(x.pickled for x in parcels)])

        def send() -> None:
            if earlier:
                earlier.join()
            with contextlib.suppress(OSError):  # `receive` says what became of the child
                self._connection.send_bytes(call)

        if len(call) < 4096 and not (earlier and earlier.is_alive()):
            send()
        else:
            self._sender = threading.Thread(target=send, daemon=True)
            self._sender.start()

    def receive(self, timeout: float) -> bytes | None:
        try:
            return self._connection.recv_bytes() if self._connection.poll(timeout) else None
        except (EOFError, OSError):
            self.close()
            raise LostError(f"{self.name} {_cause_of_death(self._process.returncode)}") from None


def thread_variables(threads: int) -> dict[str, str]:
    """The environment variables that hold a child to so many threads."""
    libraries = "OMP_NUM", "OPENBLAS_NUM", "TF_NUM_INTRAOP", "TF_NUM_INTEROP"
    return {f"{library}_THREADS": str(threads) for library in libraries}


def _cause_of_death(code: int) -> str:
    number = signal.SIGTERM if code == _TERMINATED else -code
    if number <= 0:
        return f"died with exit code {code}"
    names = {known.value: known.name for known in signal.Signals}
    return f"died: it was killed by {names.get(number, f'signal {number}')}"


class _Termination:
    """Turns a child's first SIGTERM into a `SystemExit`, and ignores the others."""

    def __init__(self) -> None:
        self.has_begun = self._is_deferred = False

    def handle(self, number: int, frame: object) -> None:
        is_first, self.has_begun = not self.has_begun, True
        if is_first and not self._is_deferred:
            sys.exit(_TERMINATED)

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        """Hold the `SystemExit` back until the block has ended."""
        if self._is_deferred or threading.current_thread() is not threading.main_thread():
            yield
            return
        had_begun, self._is_deferred = self.has_begun, True
        try:
            yield
        finally:
            self._is_deferred = False
            if self.has_begun and not had_begun:
                sys.exit(_TERMINATED)


_termination = _Termination()


def serve(descriptor: float, parent: float, patience: float) -> None:
    """The child's side. It closes its object once, when it is told to or when the parent dies."""
    signal.signal(signal.SIGTERM, _termination.handle)
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    threading.Thread(target=_watch, args=[parent, patience, signals], daemon=True).start()
    connection = Connection(int(descriptor), writable=False)
    _parent.append(socket.socket(fileno=os.dup(connection.fileno())))
    _parent[0].setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, _timeval(_LAST_SEND))
    warnings.showwarning = lambda message, *_: tell(redacted(str(message)), "warning")
    try:
        server = Server(connection.recv_bytes(), _termination.deferred)
    except (EOFError, OSError):
        return
    try:
        try:
            with contextlib.suppress(EOFError, OSError):
                while not _termination.has_begun:  # the object may have swallowed the exit
                    _send(server.answer(connection.recv_bytes()))
        finally:
            _termination.has_begun = True
    finally:  # no SIGTERM can interrupt this one
        server.close()
    sys.exit(_TERMINATED)


def tell(news: Any, kind: str = "news") -> None:
    """In a child, send something to the parent's `Remote.hear`. That also shows it to be alive.

    Once the child is ending, what a parent that no longer reads has no room for is dropped.
    """
    _send(pickle.dumps((kind, news)))


def _send(message: bytes) -> None:
    """Write what `Connection.recv_bytes` reads: the whole message, or else the stream's end."""
    rest = memoryview(struct.pack("!iQ", -1, len(message)) + message)
    with _termination.deferred(), _sending, contextlib.suppress(OSError):
        while rest:
            try:
                rest = rest[_parent[0].send(rest) :]
            except BlockingIOError:
                if _termination.has_begun:
                    _parent[0].shutdown(socket.SHUT_WR)
            except ConnectionError:  # the parent is gone, and nothing more would be recorded
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
                raise


def _timeval(seconds: int) -> bytes:
    return struct.pack("ll", seconds, 0)


def _watch(parent: float, patience: float, signals: int) -> None:
    """End the child when its parent dies, and pass on a SIGTERM that another thread received.

    That happens to a suspended process, and leaves the main thread asleep in its system call.
    """
    main = threading.main_thread().ident or 0
    while os.getppid() == parent:
        if select.select([signals], [], [], PULSE)[0] and signal.SIGTERM in os.read(signals, 64):
            time.sleep(0.05)
            is_ours = signal.getsignal(signal.SIGTERM) == _termination.handle
            if is_ours and not _termination.has_begun:
                signal.pthread_kill(main, signal.SIGTERM)
    signal.pthread_kill(main, signal.SIGTERM)
    time.sleep(patience)
    os._exit(1)
