"""Running stages side by side, each as fast as it can."""

import dataclasses
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from typing import Any

from meta_mb.core import Metrics, Tree
from meta_mb.core.remote import PULSE
from meta_mb.core.settings import WorkerSettings
from meta_mb.workers.activity import Activity
from meta_mb.workers.inline import Listener, Step
from meta_mb.workers.lockstep import LockstepExecutor
from meta_mb.workers.stage import Channel
from meta_mb.workers.worker import Worker

_SNAPSHOT_WAIT = 1.0  # seconds for a learner to finish its step and give its state
_LAST_WAIT = 2.0  # seconds for the sources to finish their steps, once the run is to stop


class AsyncExecutor(LockstepExecutor):
    """A thread for each worker hands it its messages and passes on what it sends.

    There are three kinds of stage. *Sources* gather real data, and stages *on request* step only
    when asked; both must be in replaceable workers. The others are *learners*, which step whenever
    they have something to do, and report their state when a snapshot wants it.

    A source's step takes effect only when `iterate` accepts it. Between two calls of `iterate`,
    the log, the queues and the known states therefore agree, although the workers go on, and even
    if one has failed.
    """

    def __init__(
        self,
        workers: Sequence[Worker],
        sources: Collection[str],
        on_request: Collection[str],
        settings: WorkerSettings,
    ) -> None:
        super().__init__(workers)
        self._sources, self._settings = sources, settings
        self._requests = dict.fromkeys(on_request, False)
        self._learners = [x for x in self.stages if x not in sources and x not in on_request]
        self._activity = {name: Activity() for name in self.stages}
        self._changed = threading.Condition()
        self._finished: deque[tuple[Step, Tree | None]] = deque()
        self._states: dict[str, Tree] = {}
        self._owing_state: set[str] = set()
        self._threads: list[threading.Thread] = []
        self._budget, self._is_closed = 0, False
        self._stopping: Callable[[], bool] = lambda: False

    def iterate(
        self, schedule: list[str], listen: Listener, budget: int, stopping: Callable[[], bool]
    ) -> None:
        """Accept as many steps of sources as the schedule has.

        Once the budget is spent, this goes on until the learners have caught up. After a signal
        or a failure, no step begins, and the sources get a moment to finish theirs.
        """
        self._stopping, deadline = stopping, math.inf
        if not self._threads:
            self._start(budget)
        remaining = sum(name in self._sources for name in schedule)
        while True:
            with self._changed:
                while not self._finished:
                    if self._is_ending():
                        deadline = min(deadline, time.monotonic() + _LAST_WAIT)
                        if time.monotonic() > deadline or not self._are_busy(self._sources):
                            return
                    elif self._is_done():
                        return
                    self._changed.wait(PULSE)  # no call is unbounded, so neither is this wait
                step = self._accept()
            listen(step)
            remaining, budget = (
                remaining - (step.stage in self._sources),
                budget - step.report.real_steps,
            )
            if remaining <= 0 < budget and not self._is_ending():
                return

    def request(self, name: str, listen: Listener, stopping: Callable[[], bool]) -> None:
        """Its report comes with a later iteration, if there is one."""
        with self._changed:
            self._requests[name] = True
            self._changed.notify_all()
            if self._budget > 0 or self._is_ending():
                return
        self.iterate([], listen, 0, stopping)

    def post(self, channel: Channel, message: Tree) -> None:
        with self._changed:
            super().post(channel, message)
            self._changed.notify_all()

    def working(self) -> Sequence[str]:
        return [name for name in self.stages if self._are_busy([name])] or super().working()

    def tables(self) -> dict[str, Metrics]:
        with self._changed:
            return {
                name: self._activity[name].row() | {"Restarts": worker.restarts}
                for worker in self.workers
                for name in worker.stages
            }

    def state(self) -> Tree:
        """For a learner that is busy or lost: its last known state, and all it was sent since."""
        if not self._threads:
            return super().state()
        deadline = time.monotonic() + _SNAPSHOT_WAIT
        with self._changed:
            self._owing_state = set(self._learners)
            self._changed.notify_all()
            while self._owing_state and not self.failure:
                are_busy = all(self._activity[name].is_busy for name in self._owing_state)
                if are_busy and time.monotonic() > deadline:
                    break
                self._changed.wait(PULSE)
            return {"stages": dict(self._states), **self.router.state()}

    def ask(self, name: str, method: str, *arguments: Any) -> Any:
        self.close()
        for thread in self._threads:
            thread.join(self._settings.timeout)
        return super().ask(name, method, *arguments)

    def drain(self, listen: Listener) -> None:
        self.close()
        for thread in self._threads:
            thread.join()
        while self._finished:
            listen(self._accept())

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _start(self, budget: int) -> None:
        self._budget, self._states = budget, self.state()["stages"]
        self._threads = [
            threading.Thread(target=self._drive, args=[x], daemon=True) for x in self.workers
        ]
        for thread in self._threads:
            thread.start()

    def _accept(self) -> Step:
        with self._changed:
            step, state = self._finished.popleft()
            if state is not None:
                self._states[step.stage] = state
                self.router.send(step.stage, step.report.messages)
                self._changed.notify_all()
        return step

    def _is_ending(self) -> bool:
        return self.failure is not None or self._stopping()

    def _are_busy(self, names: Collection[str]) -> bool:
        return any(self._activity[name].is_busy for name in names)

    def _is_done(self) -> bool:
        """Whether the budget is spent, and the learners have taken in all data and caught up."""
        working = self._are_busy(self.stages)
        return self._budget <= 0 and not working and not any(map(self._is_ready, self.stages))

    def _is_ready(self, name: str) -> bool:
        activity = self._activity[name]
        if self._is_ending():
            return False
        if name in self._requests:
            return self._requests[name]
        if name in self._sources:
            waiting = sum(step.stage == name for step, _ in self._finished)
            queued = (self.router.unread(x) + self._activity[x].in_hand for x in self._learners)
            fullest = max(waiting, *queued)
            is_ahead = any(self._activity[x].demand == "behind" for x in self._learners)
            return self._budget > 0 and fullest < self._settings.queue_size and not is_ahead
        if self.router.unread(name) or activity.demand in ("pending", "behind"):
            return True
        if activity.demand != "ready" and self._versions(name) > activity.versions:
            return True  # even at the end: its first model may show it is behind
        return activity.demand != "idle" and self._budget > 0

    def _versions(self, name: str) -> int:
        return sum(self.router.version(channel) for channel in self.stages[name].inputs)

    def _drive(self, worker: Worker) -> None:
        try:
            while not self._is_closed:
                for name in worker.stages.keys() & self._owing_state.copy():
                    self._fetch_state(name)
                self._serve(worker)
        except BaseException as error:
            with self._changed:
                self.failure = self.failure or error
                self._changed.notify_all()

    def _fetch_state(self, name: str) -> None:
        state = self.stages[name].state()
        with self._changed:
            self._states[name] = state
            self.router.settle(name)
            self._owing_state.discard(name)
            self._changed.notify_all()

    def _serve(self, worker: Worker) -> None:
        """Take one step, or else see that the worker is alive. Requests come first."""
        names = sorted(worker.stages, key=lambda name: name not in self._requests)

        def is_called_away() -> bool:
            return self._is_closed or not self._owing_state.isdisjoint(names)

        with self._changed:
            self._changed.wait_for(
                lambda: is_called_away() or any(map(self._is_ready, names)), PULSE
            )
            if is_called_away():
                return
            if name := next(filter(self._is_ready, names), None):
                self._activity[name].begin(self._versions(name), self.router.unread(name))
                inbox = self.router.take(name)
                if name in self._requests:
                    self._requests[name] = False
        if name is None:
            worker.call("ping")
            return
        start, stage = time.monotonic(), self.remotes[name]
        report = stage.step(inbox)
        with self._changed:
            self._activity[name].end(report, self._versions(name))
            self._budget -= report.real_steps
            if name in self._learners:
                self.router.send(name, report.messages)
                report = dataclasses.replace(report, messages={})
            self._finished.append((Step(name, report, time.monotonic() - start), stage.last_state))
            self._changed.notify_all()
