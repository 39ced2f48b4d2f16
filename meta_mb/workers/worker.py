"""Stages in another process."""

import dataclasses
import threading
import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from meta_mb.core import MetaMBError, RunError, Tree
from meta_mb.core.children import tell
from meta_mb.core.remote import PULSE, LostError, Parcel, Remote
from meta_mb.core.settings import RunSettings
from meta_mb.core.trajectories import RecordedSteps
from meta_mb.environments.hosted import close_hosted, describe_hosted
from meta_mb.workers.stage import Channel, Inbox, InitialState, Report, Stage, StageFactory

_BUSY_FRACTION = 0.02  # of a core


class Host:
    """The worker's side. It keeps each slot's last message, so that only new ones are sent."""

    describe, close = staticmethod(describe_hosted), staticmethod(close_hosted)

    def __init__(self, start_timeout: float) -> None:
        self._stages: dict[str, Stage] = {}
        self._slots: dict[str, dict[Channel, Any]] = {}
        threading.Thread(target=_pulse_while_busy, args=[start_timeout], daemon=True).start()

    def build(self, factories: Mapping[str, StageFactory]) -> dict[str, Any]:
        self._stages = {name: build() for name, build in factories.items()}
        self._slots = {name: {} for name in factories}
        return {name: (stage.inputs, stage.outputs) for name, stage in self._stages.items()}

    def step(
        self, name: str, queued: Inbox, with_state: bool, *new_slots: tuple[Channel, Tree | None]
    ) -> tuple[Report, Tree | None]:
        stage, slots = self._stages[name], self._slots[name]
        slots.update(new_slots)
        return stage.step({**slots, **queued}), stage.state() if with_state else None

    def forward(self, name: str, method: str, *arguments: Any) -> Any:
        return getattr(self._stages[name], method)(*arguments)

    def ping(self) -> None:
        return


def _pulse_while_busy(seconds: float) -> None:
    """A young worker that is computing, as when it compiles, is alive. A hung one just waits."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        before = time.process_time()
        time.sleep(PULSE)
        if time.process_time() - before > _BUSY_FRACTION * PULSE:
            tell(None)


class SlotParcels:
    """Each slot's latest message as one parcel, however many workers read it."""

    def __init__(self) -> None:
        self._latest: dict[Channel, tuple[Tree | None, Parcel]] = {}
        self._packing = threading.Lock()

    def of(self, slot: Channel, message: Tree | None) -> Parcel:
        with self._packing:
            if slot not in self._latest or self._latest[slot][0] is not message:
                self._latest[slot] = message, Parcel((slot, message))
            return self._latest[slot][1]


class Worker:
    """The run's side of a process that holds some stages.

    Args:
        launch: Starts a process whose object is a `Host`.
        is_replaceable: Its stages report their small state with each step, so that a new process
            can go on from there if this one is lost.
        remote: Such a process, if it is running already.
        record: Gets the steps that it records.
        parcels: Those that it shares with the run's other workers.
    Attributes:
        meanwhile: Called now and then while a call is awaited.
        tickets: Of those steps, since its last report. A lost process's are among them.
    """

    def __init__(
        self,
        launch: Callable[[], Remote],
        factories: Mapping[str, StageFactory],
        settings: RunSettings,
        is_replaceable: bool = False,
        remote: Remote | None = None,
        record: Callable[[RecordedSteps], None] = lambda steps: None,
        parcels: SlotParcels | None = None,
    ) -> None:
        self.parcels = parcels or SlotParcels()
        self._launch, self._factories, self._settings = launch, dict(factories), settings
        self.remote, self.is_replaceable = remote or launch(), is_replaceable
        self.stages = {name: RemoteStage(self, name) for name in factories}
        self.meanwhile: Callable[[], None] = lambda: None
        self.restarts, self._record, self.tickets = 0, record, dict[str, None]()

    def begin_building(self) -> None:
        self.remote.hear = self._hear
        self.remote.submit("build", self._factories)

    def finish_building(self) -> None:
        for name, channels in self.remote.result(self._settings.workers.start_timeout).items():
            self.stages[name].inputs, self.stages[name].outputs = channels
            self.stages[name].synced = {}

    def call(self, method: str, arguments: Callable[[], tuple[Any, ...]] = tuple) -> Any:
        """Call the `Host`, replacing a lost one as often as is allowed."""
        while True:
            try:
                self.remote.submit(method, *arguments())
                return self.remote.result(self._settings.workers.timeout, self._watch)
            except LostError as error:
                self._replace(error)

    def _hear(self, steps: RecordedSteps | None) -> None:
        if steps is not None:
            self.tickets[steps.ticket] = None
            self._record(steps)

    def _watch(self) -> None:
        try:
            self.meanwhile()
        except LostError as error:  # another worker's loss is no reason to replace this one
            raise RunError(str(error)) from error

    def _replace(self, error: MetaMBError) -> None:
        most = self._settings.workers.restarts
        while self.is_replaceable:
            if self.restarts == most:
                raise RunError(f"{error}, and workers.restarts ({most}) is used up") from error
            self.restarts += 1
            warnings.warn(f"{error}; restarting it ({self.restarts} of {most})", stacklevel=1)
            self.remote.close()
            self.remote = self._launch()
            try:
                return self._rebuild()
            except MetaMBError as failure:  # a device may take a moment to be free again
                error = RunError(f"{self.remote.name} could not start: {failure}")
                time.sleep(self._settings.robot.reconnect_wait)
        raise error

    def _rebuild(self) -> None:
        self.begin_building()
        self.finish_building()
        for name, stage in self.stages.items():
            if stage.last_state is not None:
                restoring = "forward", name, "restore", stage.last_state
                self.remote.call(*restoring, timeout=self._settings.workers.start_timeout)


class RemoteStage(Stage):
    """Stands in for a worker's stage.

    Attributes:
        last_state: In a replaceable worker, the state after the last step.
        synced: The slots' messages that the worker has.
    """

    def __init__(self, worker: Worker, name: str) -> None:
        self._worker, self._name = worker, name
        self.last_state: Tree | None = None
        self.synced: dict[Channel, Any] = {}

    def step(self, inbox: Inbox) -> Report:
        slots = {channel: x for channel, x in inbox.items() if channel.kind == "slot"}
        queued = {channel: x for channel, x in inbox.items() if channel.kind == "queue"}

        def arguments() -> tuple[Any, ...]:
            new = [c for c, x in slots.items() if c not in self.synced or self.synced[c] is not x]
            parcels = (self._worker.parcels.of(channel, slots[channel]) for channel in new)
            return self._name, queued, self._worker.is_replaceable, *parcels

        report, self.last_state = self._worker.call("step", arguments)
        self.synced = slots
        if not report.real:
            return report
        tickets, self._worker.tickets = list(self._worker.tickets), {}
        return dataclasses.replace(report, tickets=tickets)

    def opening(self) -> Mapping[Channel, Tree]:
        return self.forward("opening")

    def initialize(self, initial: InitialState) -> None:
        self._change("initialize", initial)

    def skip(self, batches: int, steps: int) -> None:
        self._change("skip", batches, steps)

    def state(self) -> Tree:
        return self.forward("state")

    def restore(self, state: Tree) -> None:
        self._change("restore", state)

    def _change(self, method: str, *arguments: Any) -> None:
        self.forward(method, *arguments)
        self.last_state = self.state() if self._worker.is_replaceable else None

    def forward(self, method: str, *arguments: Any) -> Any:
        return self._worker.call("forward", lambda: (self._name, method, *arguments))
