"""The messages that are on their way between stages."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from meta_mb.core import RunError, Tree
from meta_mb.core.arrays import numbered, unnumbered
from meta_mb.workers.stage import Channel, Stage

QUEUE_CAPACITY = 4096


class MessageRouter:
    """Holds each slot's latest message with its version, and a queue for each reader.

    A queued message stays in the `state` until it is settled, so that a snapshot may pair the
    queues with an earlier state of their reader.
    """

    def __init__(self, stages: Mapping[str, Stage]) -> None:
        self._stages = stages
        self._slots: dict[str, Tree] = {}
        self._queues: dict[str, dict[str, list[Tree]]] = {
            name: {channel.name: [] for channel in stage.inputs if channel.kind == "queue"}
            for name, stage in stages.items()
        }
        self._taken: Counter[tuple[str, str]] = Counter()
        written = {channel for stage in stages.values() for channel in stage.outputs}
        for name, stage in stages.items():
            if missing := [x.name for x in stage.inputs if not (x in written or x.may_be_given)]:
                raise ValueError(f"stage {name} reads {missing}, which no stage writes")

    def send(self, sender: str, messages: Mapping[Channel, Tree]) -> None:
        for channel, message in messages.items():
            if channel not in self._stages[sender].outputs:
                raise ValueError(f"stage {sender} wrote to {channel.name} without declaring it")
            self.post(channel, message)

    def post(self, channel: Channel, message: Tree) -> None:
        if channel.kind == "slot":
            self._slots[channel.name] = {"version": self.version(channel) + 1, "message": message}
            return
        for reader in self.readers(channel):
            if self.unread(reader) >= QUEUE_CAPACITY:
                raise RunError(
                    f"{QUEUE_CAPACITY} messages wait in {channel.name}: the schedule does "
                    f"not run {reader} often enough"
                )
            self._queues[reader][channel.name].append(message)

    def take(self, reader: str) -> dict[Channel, Any]:
        """A stage's inbox: its unread messages, and the slots' latest."""
        unread = {}
        for name, queue in self._queues[reader].items():
            unread[name], self._taken[reader, name] = queue[self._taken[reader, name] :], len(queue)
        return {
            channel: unread[channel.name] if channel.kind == "queue" else self.latest(channel)
            for channel in self._stages[reader].inputs
        }

    def settle(self, reader: str) -> None:
        """Drop the messages that a stage has taken, now that its state holds them."""
        for name, queue in self._queues[reader].items():
            del queue[: self._taken.pop((reader, name), 0)]

    def readers(self, channel: Channel) -> list[str]:
        return [name for name, stage in self._stages.items() if channel in stage.inputs]

    def unread(self, reader: str) -> int:
        return sum(len(x) - self._taken[reader, name] for name, x in self._queues[reader].items())

    def latest(self, slot: Channel) -> Tree | None:
        return self._slots.get(slot.name, {}).get("message")

    def version(self, slot: Channel) -> int:
        """How many messages a slot has been sent."""
        return int(self._slots.get(slot.name, {}).get("version", 0))

    def state(self) -> Tree:
        queues = {
            reader: {
                channel: {"buffer": numbered(messages)} for channel, messages in channels.items()
            }
            for reader, channels in self._queues.items()
        }
        return {"slots": dict(self._slots), "queues": queues}

    def restore(self, state: Tree) -> None:
        self._slots = state["slots"]
        for reader, channels in self._queues.items():
            for channel in channels:
                channels[channel] = unnumbered(state["queues"][reader][channel]["buffer"])
