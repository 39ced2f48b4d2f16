"""Running stages one after the other."""

import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from meta_mb.core import Metrics, Tree
from meta_mb.core.arrays import completed, refuse_unknown
from meta_mb.core.stopping import is_overdue
from meta_mb.workers.router import MessageRouter
from meta_mb.workers.stage import Channel, InitialState, Report, Stage, StageFactory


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
    _current: tuple[str, ...] = ()

    def __init__(self, factories: Mapping[str, StageFactory]) -> None:
        self.stages: dict[str, Stage] = {name: build() for name, build in factories.items()}
        self.router = MessageRouter(self.stages)
        self._open()

    def step(self, name: str) -> Report:
        """Run one step of a stage on what has been sent to it."""
        self._current = (name,)
        report = self.stages[name].step(self.router.take(name))
        self.router.settle(name)
        self.router.send(name, report.messages)
        return report

    def follow(self, schedule: Iterable[str], listen: Listener) -> None:
        """Step the named stages in order, until a stop is overdue."""
        for name in schedule:
            if is_overdue():
                return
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
        self._current = (name,)
        return getattr(self.stages[name], method)(*arguments)

    def working(self) -> Sequence[str]:
        """The stages that are at work, or last were. Another thread may ask."""
        return self._current

    def tables(self) -> dict[str, Metrics]:
        """What each worker did since the last call, if they run asynchronously."""
        return {}

    def post(self, channel: Channel, message: Tree) -> None:
        """Send a message that comes from no stage."""
        self.router.post(channel, message)

    def latest(self, slot: Channel) -> Tree | None:
        """The message that a slot holds."""
        return self.router.latest(slot)

    def initialize(self, initial: InitialState) -> None:
        """Let the stages begin from what another run learned."""
        for stage in self.stages.values():
            stage.initialize(initial)
        self._open()

    def state(self) -> Tree:
        """The stages' states and the messages that are on their way."""
        return {
            "stages": {name: x.state() for name, x in self.stages.items()},
            **self.router.state(),
        }

    def restore(self, state: Tree) -> None:
        """An entry that is missing or unknown is an error. Only further data workers may differ."""
        fresh, stored = self.state(), state.get("stages", {})
        spare = {name for name in stored.keys() ^ self.stages.keys() if re.search(r"-\d+$", name)}
        fresh["stages"] = {name: x for name, x in fresh["stages"].items() if name not in spare}
        state = completed(state, fresh, "executor")
        for name in sorted(state["stages"].keys() - spare):
            if stage := self.stages.get(name):
                stage.restore(state["stages"][name])
            known = stage.state() if stage else {}
            refuse_unknown(state["stages"][name], known, f"executor/stages/{name}")
        self.router.restore(state)

    def drain(self, listen: Listener) -> None:
        """Take no more steps, and wait for those that are under way."""

    def close(self) -> None:
        """Take no more steps."""

    def _open(self) -> None:
        for name, stage in self.stages.items():
            self.router.send(name, stage.opening())
