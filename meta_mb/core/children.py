"""A `Remote` in a child process.

The process is started afresh, never forked, which TensorFlow would not survive. Unlike one from
`multiprocessing` it does not import the user's script, so that needs no `__main__` guard.
"""

import contextlib
import os
import pickle
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from typing import Any

from meta_mb.core.remote import PULSE, LostError, Remote, Server, packed

_START = "import sys; from meta_mb.core.children import serve; serve(*map(float, sys.argv[1:4]))"
_LONGEST_GAP = 30  # seconds, in the middle of a message

_parent: list[Connection] = []  # in a child: the way to its parent
_sending = threading.Lock()


class Child(Remote):
    """Holds `build(*arguments)`. Ctrl-C reaches only the parent, which closes its children.

    Args:
        variables: Further environment variables.
        patience: Seconds to close its object, once it is stopped or its parent has died.
    """

    def __init__(
        self,
        name: str,
        build: Callable[..., Any],
        *arguments: Any,
        variables: Mapping[str, str] | None = None,
        patience: float = 4,
    ) -> None:
        self.name, self._patience, recipe = name, patience, packed(name, (build, arguments))
        ours, theirs = socket.socketpair()
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", _LONGEST_GAP, 0))
        self._connection = Connection(ours.detach())
        self._stopped: float | None = None
        with theirs:
            numbers = map(str, (theirs.fileno(), os.getpid(), patience))
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, *numbers, name],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                start_new_session=True,
                env={**os.environ, **(variables or {}), "PYTHONPATH": os.pathsep.join(sys.path)},
            )
        self._sender: threading.Thread | None = None
        self.send(recipe)

    def stop(self, patience: float | None = None) -> None:
        if self._stopped is None:
            self._stopped = time.monotonic()
            self._patience = self._patience if patience is None else patience
            self._process.terminate()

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

    def send(self, call: bytes) -> None:
        """A large message goes on a thread, since a hung child would block its sender for ever."""
        earlier = self._sender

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
            raise LostError(f"{self.name} died with exit code {self._process.returncode}") from None


def thread_variables(threads: int) -> dict[str, str]:
    """The environment variables that hold a child to so many threads."""
    libraries = "OMP_NUM", "OPENBLAS_NUM", "TF_NUM_INTRAOP", "TF_NUM_INTEROP"
    return {f"{library}_THREADS": str(threads) for library in libraries}


def serve(descriptor: float, parent: float, patience: float) -> None:
    """The child's side. It closes its object when it is told to, or when the parent dies."""
    signal.signal(signal.SIGTERM, _leave)
    threading.Thread(target=_watch, args=[parent, patience], daemon=True).start()
    with Connection(int(descriptor)) as connection, contextlib.suppress(EOFError, OSError):
        _parent.append(connection)
        warnings.showwarning = lambda message, *_: tell(str(message), "warning")
        server = Server(connection.recv_bytes())
        try:
            while True:
                answer = server.answer(connection.recv_bytes())
                with _sending:
                    connection.send_bytes(answer)
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            server.close()


def tell(news: Any, kind: str = "news") -> None:
    """In a child, send something to the parent's `Remote.hear`. That also shows it to be alive."""
    with _sending, contextlib.suppress(OSError):
        _parent[0].send_bytes(pickle.dumps((kind, news)))


def _leave(number: int, frame: object) -> None:
    sys.exit(128 + number)


def _watch(parent: float, patience: float) -> None:
    while os.getppid() == parent:
        time.sleep(PULSE)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(patience)
    os._exit(1)
