"""Workers as Ray actors."""

import contextlib
import logging
import os
import pickle
import socket
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from meta_mb.core import UserError
from meta_mb.core.children import Child
from meta_mb.core.errors import describe
from meta_mb.core.remote import PULSE, Launch, LostError, Parcel, Remote, packed
from meta_mb.core.settings import RunSettings
from meta_mb.workers.local_ray import local_ray, users_variables

try:
    import ray
except ImportError as error:
    raise UserError("Ray is not installed; install it with: pip install 'meta-mb[ray]'") from error

_PATIENCE = 5  # seconds to reach a cluster, or an actor
_HTTP2_SETTINGS = b"\x04"  # the type of the frame that a gRPC server, such as Ray's, sends first
_RESOURCE_FRACTION = 1e-3  # a custom resource only marks a node, so many workers may share it
# Calls and answers have one reader, and reach it several times sooner inside Ray's request than
# through its object store. Ray inlines 10 MB for each request, and 100 kB for each argument.
_INLINE_BYTES, _ARGUMENT_BYTES = 8_000_000, 100_000
_ACTOR_VARIABLES = {
    "RAY_kill_child_processes_on_worker_exit": "false",
    "RAY_max_direct_call_object_size": str(_INLINE_BYTES),
}


@contextlib.contextmanager
def ray_launchers(settings: RunSettings) -> Iterator[tuple[Launch, Launch]]:
    """Connect to Ray, and give what starts the data workers and what starts the learners."""
    workers = settings.workers
    with connected(settings.ray_address):
        yield (
            launcher(workers.data_cpus, 0, workers.data_resource),
            launcher(workers.learner_cpus, workers.learner_gpus, workers.learner_resource),
        )


@contextlib.contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Join a cluster, or start a local one. A connection that the user made is used as it is."""
    with contextlib.ExitStack() as stack:
        if not ray.is_initialized():
            if address is None:
                stack.enter_context(local_ray(partial(_init, "local", include_dashboard=False)))
            else:
                if address != "auto":  # Ray itself would go on trying for minutes
                    _probe(address)
                _init(address)
            stack.callback(ray.shutdown)
        yield


def cluster_cpus() -> int:
    return int(ray.cluster_resources().get("CPU", 1))


def _probe(address: str) -> None:
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if not (host and port.isdigit()):
        raise UserError(f"--ray-address must be HOST:PORT or auto, not {address}")
    try:
        with socket.create_connection((host.strip("[]"), int(port)), _PATIENCE) as probe:
            is_plain = os.environ.get("RAY_USE_TLS", "0").lower() in ("0", "false")
            if is_plain and probe.recv(4, socket.MSG_WAITALL)[3:] != _HTTP2_SETTINGS:
                raise OSError("something else does")
    except (OSError, OverflowError) as error:
        raise UserError(
            f"no Ray cluster answers at {address} ({error}); start one with `ray start --head`"
        ) from error


def _init(address: str, **options: Any) -> None:
    try:
        ray.init(address, logging_level=logging.ERROR, **options)
    except Exception as error:
        raise UserError(f"cannot connect to Ray: {describe(error)}") from error


def launcher(cpus: float, gpus: float = 0, resource: str | None = None) -> Launch:
    """What starts actors that each need this much."""
    custom = {resource: _RESOURCE_FRACTION} if resource else {}
    needs = {"CPU": cpus, "GPU": gpus, **custom}
    if not any(
        node["Alive"] and all(node["Resources"].get(name, 0) >= x for name, x in needs.items())
        for node in ray.nodes()
    ):
        raise UserError(f"no Ray node has what a worker needs, {needs}; see the section workers")
    return partial(Actor, needs={"num_cpus": cpus, "num_gpus": gpus, "resources": custom})


def _built(recipe: bytes) -> Any:
    build, arguments = pickle.loads(recipe)
    return build(*arguments)


class _Keeper:
    """The actor. Ray kills one without notice, so the object lives in a child that outlasts it."""

    def __init__(self, name: str, recipe: bytes, options: Mapping[str, Any]) -> None:
        variables = users_variables() | options.get("variables", {})
        self._child = Child(name, _built, recipe, **{**options, "variables": variables})

    def exchange(self, *call: bytes) -> list[bytes]:
        """Pass on a call's parts, and return the messages that are waiting, or the next to come."""
        if call:
            self._child.send(b"".join(call))
        deadline, messages = time.monotonic() + PULSE, list[bytes]()
        try:
            while time.monotonic() < deadline and (
                message := self._child.receive(0 if messages else PULSE)
            ):
                messages.append(message)
        except LostError:
            if not messages:  # otherwise the next exchange raises it
                raise
        return messages

    def close(self, patience: float) -> list[str]:
        """Returns the warnings."""
        with warnings.catch_warnings(record=True) as caught:
            self._child.stop(patience)
            self._child.close()
        return [str(warning.message) for warning in caught]


class Actor(Remote):
    """Holds `build(*arguments)` on a Ray node. It ends when the run's process dies.

    Args:
        needs: Ray's options for the actor.
        options: Those of a `Child`.
    """

    def __init__(
        self,
        name: str,
        build: Callable[..., Any],
        *arguments: Any,
        needs: Mapping[str, Any],
        **options: Any,
    ) -> None:
        kind = ray.remote(_Keeper).options(
            scheduling_strategy="SPREAD", runtime_env={"env_vars": _ACTOR_VARIABLES}, **needs
        )
        self.name, self._patience = name, options["patience"]
        self._actor = kind.remote(name, packed(name, (build, arguments)), options)
        self._answer: Any = None
        self._closed: Any = None
        self._messages, self._has_started = deque[bytes](), False

    def stop(self, patience: float | None = None) -> None:
        if self._closed is None:
            patience = self._patience if patience is None else patience
            self._closed = self._actor.close.remote(patience)
            wait = patience if self._has_started else min(patience, _PATIENCE)  # it may never start
            self._deadline = time.monotonic() + wait + 2 * PULSE

    def close(self) -> None:
        self.stop()
        with contextlib.suppress(ray.exceptions.RayError):
            # What the worker prints meanwhile reaches us only if Ray forwards its logs.
            wait = max(0, self._deadline - time.monotonic())
            if wait > _PATIENCE + 2 * PULSE and not ray.wait([self._closed], timeout=_PATIENCE)[0]:
                print(f"waiting up to {wait:.0f} s for {self.name} to close", file=sys.stderr)
            for message in ray.get(self._closed, timeout=max(0, self._deadline - time.monotonic())):
                warnings.warn(message, stacklevel=1)
        ray.kill(self._actor)

    def send(self, call: bytes, *parcels: Parcel) -> None:
        """A parcel goes through Ray's object store, which copies it once to each node."""
        for parcel in parcels:
            parcel.stored = parcel.stored or ray.put(parcel.pickled)
        size = _ARGUMENT_BYTES if len(call) <= _INLINE_BYTES else len(call)
        parts = (call[x : x + size] for x in range(0, len(call), size))
        self._answer = self._actor.exchange.remote(*parts, *(x.stored for x in parcels))

    def receive(self, timeout: float) -> bytes | None:
        if not self._messages:
            self._fetch(timeout)
        return self._messages.popleft() if self._messages else None

    def _fetch(self, timeout: float) -> None:
        self._answer = self._answer or self._actor.exchange.remote()
        try:
            self._messages += ray.get(self._answer, timeout=timeout)
            self._answer, self._has_started = None, True
        except ray.exceptions.GetTimeoutError:
            pass
        except ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), LostError):
                raise LostError(str(cause)) from error
            raise LostError(f"{self.name} was lost ({type(error).__name__})") from error
