"""Running stages one after the other."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from meta_mb.core import Metrics, Tree
from meta_mb.workers.mailroom import Mailroom
from meta_mb.workers.stage import Channel, Report, Stage, StageFactory


class Step(NamedTuple):
    """A step that a stage has taken."""

    stage: str
    report: Report
    seconds: float


Listener = Callable[[Step], None]


class InlineExecutor:
    """Builds the stages and follows a schedule. Stages that live in workers make that lockstep.

    Attributes:
        failure: What ended an iteration early, if the `state` is still fit to be saved.
    """

    failure: BaseException | None = None

    def __init__(self, factories: Mapping[str, StageFactory]) -> None:
        self.stages: dict[str, Stage] = {name: build() for name, build in factories.items()}
        self.mail = Mailroom(self.stages)
        self._open()

    def step(self, name: str) -> Report:
        """Run one step of a stage on what has been sent to it."""
        report = self.stages[name].step(self.mail.take(name))
        self.mail.settle(name)
        self.mail.send(name, report.messages)
        return report

    def follow(self, schedule: Iterable[str], listen: Listener) -> None:
        """Step the named stages in order."""
        for name in schedule:
            start = time.monotonic()
            listen(Step(name, self.step(name), time.monotonic() - start))

    def iterate(
        self, schedule: list[str], listen: Listener, budget: int, stopping: Callable[[], bool]
    ) -> None:
        """Do one iteration's work. `budget` is the number of real steps that the run has left."""
        self.follow(schedule, listen)

    def request(self, name: str, listen: Listener, stopping: Callable[[], bool]) -> None:
        """Have a stage that is in no schedule take a step."""
        self.follow([name], listen)

    def ask(self, name: str, method: str, *arguments: Any) -> Any:
        """Call another method of a stage, after the last iteration."""
        return getattr(self.stages[name], method)(*arguments)

    def tables(self) -> dict[str, Metrics]:
        """What each worker did since the last call, if they run freely."""
        return {}

    def post(self, channel: Channel, message: Tree) -> None:
        """Send a message that comes from no stage."""
        self.mail.post(channel, message)

    def latest(self, slot: Channel) -> Tree | None:
        """The message that a slot holds."""
        return self.mail.latest(slot)

    def inherit(self, legacy: Tree) -> None:
        """Let the stages begin from what another run learned."""
        for stage in self.stages.values():
            stage.inherit(legacy)
        self._open()

    def state(self) -> Tree:
        """The stages' states and the messages that are on their way."""
        return {"stages": {name: x.state() for name, x in self.stages.items()}, **self.mail.state()}

    def restore(self, state: Tree) -> None:
        for name, stage in self.stages.items():
            if name in state["stages"]:
                stage.restore(state["stages"][name])
        self.mail.restore(state)

    def close(self) -> None:
        """Take no more steps."""

    def _open(self) -> None:
        for name, stage in self.stages.items():
            self.mail.send(name, stage.opening())
