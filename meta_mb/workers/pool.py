"""Starting and ending the workers of a run."""

import contextlib
import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Self

from meta_mb.core.children import Child, thread_variables
from meta_mb.core.remote import Launch, LostError, Remote
from meta_mb.core.settings import RunSettings
from meta_mb.core.trajectories import RecordedSteps
from meta_mb.environments.factory import EnvFactory
from meta_mb.environments.hosted import HostedEnvironment
from meta_mb.workers.stage import StageFactory
from meta_mb.workers.worker import Host, SlotParcels, Worker
from meta_mb_envs import usable_cores

_GRACE = 4  # seconds for the work in hand, once the run is to stop


class WorkerPool:
    """All workers of a run. The first starts at once and opens the environment.

    So the run's own process never builds the environment, and a robot is opened exactly once.

    Attributes:
        env: The environment's stand-in, which has its `spec`.
    """

    def __init__(self, source: str | EnvFactory, settings: RunSettings) -> None:
        self._settings, self._remotes, self._workers = settings, list[Remote](), list[Worker]()
        threads = settings.workers.threads or (settings.is_async and max(1, usable_cores() // 2))
        variables = thread_variables(threads) if threads else {}
        self._owned, self._ending = contextlib.ExitStack(), threading.RLock()
        self._has_ended, self._idle = threading.Event(), list[Remote]()
        self._parcels = SlotParcels()
        with self._owned:
            launchers: tuple[Launch, Launch] = Child, Child
            if settings.executor == "ray":
                from meta_mb.workers.on_ray import ray_launchers

                launchers = self._owned.enter_context(ray_launchers(settings))
            self._patience = patience = settings.robot.close_timeout + _GRACE
            self._for_data = partial(launchers[0], variables=variables, patience=patience)
            self._for_learning = partial(launchers[1], variables=variables, patience=0)
            self._owned.callback(self._end_workers)
            self.env = HostedEnvironment(source, settings)
            self._first = self._launch("the first worker", self._for_data)
            self.env.spec = self._first.call(
                "describe", self.env, timeout=settings.workers.start_timeout
            )
            self._owned = self._owned.pop_all()

    def add_first(self, stages: Mapping[str, StageFactory], is_replaceable: bool) -> Worker:
        """Give stages to the worker that has the environment. One that learns is not replaced."""
        self._first.name = _worker_name(stages)
        return self._add(stages, self._for_data, is_replaceable, self._first)

    def add(self, stages: Mapping[str, StageFactory], for_data: bool) -> Worker:
        """A new worker: a learner, or one `for_data`, which is replaced if it is lost."""
        launch = self._for_data if for_data else self._for_learning
        return self._add(stages, launch, for_data, self._idle.pop(0) if self._idle else None)

    def release(self) -> None:
        """Let the same processes take the next stages, which come in the same order."""
        self._first, *self._idle = (worker.remote for worker in self._workers)
        self._workers = []

    def end_after(self, stopping: Callable[[], bool]) -> None:
        """End the workers a few seconds after `stopping` turns true, whatever they are doing."""

        def watch() -> None:
            while not (self._has_ended.wait(0.1) or stopping()):
                pass
            if not self._has_ended.wait(_GRACE):
                self._end_workers()

        threading.Thread(target=watch, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *error: object) -> None:
        with self._owned:
            if kind is None:  # there is no hurry
                self._end_workers(max(self._settings.workers.timeout, self._patience))

    def _add(
        self,
        stages: Mapping[str, StageFactory],
        launch: Launch,
        is_replaceable: bool,
        remote: Remote | None = None,
    ) -> Worker:
        start = partial(self._launch, _worker_name(stages), launch)
        self._workers.append(
            Worker(
                start, stages, self._settings, is_replaceable, remote, self._record, self._parcels
            )
        )
        return self._workers[-1]

    def _launch(self, name: str, launch: Launch) -> Remote:
        with self._ending:
            if self._has_ended.is_set():
                raise LostError(f"{name} has been ended")
            self._remotes.append(remote := launch(name, Host, self._settings.workers.start_timeout))
        return remote

    def _record(self, steps: RecordedSteps) -> None:
        if sink := self.env.recorder.sink:
            sink(steps)

    def _end_workers(self, patience: float | None = None) -> None:
        with self._ending:
            self._has_ended.set()
            for worker in self._workers:
                worker.is_replaceable = False
            for remote in self._remotes:
                remote.stop(patience)
            while self._remotes:
                self._remotes.pop().close()


def _worker_name(stages: Mapping[str, StageFactory]) -> str:
    return f"the worker {next(iter(stages))}"
