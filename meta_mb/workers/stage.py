"""Stages, and the channels between them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from meta_mb.core import Metrics, Params, Trajectories, Tree
from meta_mb.core.trajectories import Steps


@dataclass(frozen=True)
class Channel:
    """A named link between stages. Its messages are trees of arrays, never changed once sent.

    A `queue` hands every message to every reader, once and in order. A `slot` holds only its
    latest message. One that `may_be_given` needs no writer, as the run posts stored data to it.
    """

    name: str
    kind: Literal["queue", "slot"]
    may_be_given: bool = False


Demand = Literal["idle", "ready", "pending", "behind"]

Inbox = Mapping[Channel, Any]
"""For a queue, the list of unread messages. For a slot, its message, or None if it has none."""


@dataclass(frozen=True)
class Milestone:
    """A point of a run that gets a snapshot of this name, and a line in the log.

    Attributes:
        scenes: Videos to make of it: by name, the `Options` of each.
    """

    name: str
    news: str
    scenes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Report:
    """What one step of a stage gave.

    Attributes:
        messages: What to send, by channel.
        metrics: Values for the log; the last of an iteration is kept.
        samples: Values for the log; the mean of all in an iteration is kept.
        real: What was gathered in the real environment for training.
        tickets: Of the steps that a worker recorded meanwhile. Its executor fills them in.
        demand: For asynchronous workers. An `idle` stage has nothing to do until it gets a
            message. A run does not end while one is `pending` or `behind`, and in the latter case
            the data workers wait.
        news: A line for the terminal and the log.
        updates: Those of an offline run, whose budget counts them in place of real steps.
    """

    messages: Mapping[Channel, Tree] = field(default_factory=dict)
    metrics: Metrics = field(default_factory=dict)
    samples: Mapping[str, Any] = field(default_factory=dict)
    real: Sequence[Trajectories] = ()
    demand: Demand = "ready"
    milestone: Milestone | None = None
    tickets: Sequence[str] | None = None
    news: str = ""
    updates: int = 0

    @property
    def real_steps(self) -> int:
        return sum(int(batch.valid.sum()) for batch in self.real)


@dataclass(frozen=True)
class InitialState:
    """What a new run begins from: another run's weights and observation statistics, or data.

    Attributes:
        was_offline: That run has learned from the given data already.
    """

    policy: Params | None = None
    model: Params | None = None
    observation_stats: Tree | None = None
    demonstrations: Steps | None = None
    was_offline: bool = False


class Stage(ABC):
    """One part of a method, which owns its state and meets the others only through channels."""

    inputs: tuple[Channel, ...] = ()
    outputs: tuple[Channel, ...] = ()

    def opening(self) -> Mapping[Channel, Tree]:
        """Messages to send before any stage has stepped, such as first parameters."""
        return {}

    def initialize(self, initial: InitialState) -> None:
        """Take what suits this stage, before a new run's first step."""
        return

    def skip(self, batches: int, steps: int) -> None:
        """For a source: go on as if it had gathered so much, which was recovered from disk."""
        return

    @abstractmethod
    def step(self, inbox: Inbox) -> Report:
        """Do one bounded unit of work. A stage with nothing to do returns at once."""

    @abstractmethod
    def state(self) -> Tree:
        """All that `restore` needs. Bulk data goes under a key named `buffer`."""

    @abstractmethod
    def restore(self, state: Tree) -> None:
        """Go on exactly as the stage that gave this state would have."""


StageFactory = Callable[[], Stage]
