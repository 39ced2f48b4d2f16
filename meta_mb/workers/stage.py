"""Stages, and the channels between them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from meta_mb.core import Metrics, Tree


@dataclass(frozen=True)
class Channel:
    """A named link between stages. Its messages are trees of arrays, never changed once sent.

    A `queue` hands every message to every reader, once and in order. A `slot` holds only its
    latest message.
    """

    name: str
    kind: Literal["queue", "slot"]


Inbox = Mapping[Channel, Any]
"""For a queue, the list of unread messages. For a slot, its message, or None if it has none."""


@dataclass(frozen=True)
class Report:
    """What one step of a stage gave.

    Attributes:
        messages: What to send, by channel.
        metrics: Values for the log; the last of an iteration is kept.
        samples: Values for the log; the mean of all in an iteration is kept.
        real_steps: Steps taken in the real environment for training.
    """

    messages: Mapping[Channel, Tree] = field(default_factory=dict)
    metrics: Metrics = field(default_factory=dict)
    samples: Mapping[str, Any] = field(default_factory=dict)
    real_steps: int = 0


class Stage(ABC):
    """One part of a method, which owns its state and meets the others only through channels."""

    inputs: tuple[Channel, ...] = ()
    outputs: tuple[Channel, ...] = ()

    def opening(self) -> Mapping[Channel, Tree]:
        """Messages to send before any stage has stepped, such as first parameters."""
        return {}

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
