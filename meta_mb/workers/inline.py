"""Running stages one after the other, in this process."""

from collections.abc import Mapping

from meta_mb.core import RunError, Tree
from meta_mb.workers.stage import Channel, Report, StageFactory

QUEUE_CAPACITY = 4096


class InlineExecutor:
    """Builds the stages and carries their messages."""

    def __init__(self, factories: Mapping[str, StageFactory]) -> None:
        self._stages = {name: build() for name, build in factories.items()}
        self._slots: dict[str, Tree] = {}
        self._queues: dict[str, dict[str, list[Tree]]] = {
            name: {channel.name: [] for channel in stage.inputs if channel.kind == "queue"}
            for name, stage in self._stages.items()
        }
        written = {channel for stage in self._stages.values() for channel in stage.outputs}
        for name, stage in self._stages.items():
            if missing := [channel.name for channel in stage.inputs if channel not in written]:
                raise ValueError(f"stage {name} reads {missing}, which no stage writes")
            self._send(name, stage.opening())

    def step(self, name: str) -> Report:
        """Run one step of a stage on what has been sent to it."""
        stage, queues = self._stages[name], self._queues[name]
        self._queues[name] = {channel: [] for channel in queues}
        inbox = {
            channel: queues[channel.name] if channel.kind == "queue" else self.latest(channel)
            for channel in stage.inputs
        }
        report = stage.step(inbox)
        self._send(name, report.messages)
        return report

    def latest(self, slot: Channel) -> Tree | None:
        """The message that a slot holds."""
        return self._slots.get(slot.name, {}).get("message")

    def state(self) -> Tree:
        """The stages' states and the messages that are on their way."""
        queues = {
            reader: {
                channel: {"buffer": {str(i): message for i, message in enumerate(messages)}}
                for channel, messages in channels.items()
            }
            for reader, channels in self._queues.items()
        }
        stages = {name: stage.state() for name, stage in self._stages.items()}
        return {"stages": stages, "slots": self._slots, "queues": queues}

    def restore(self, state: Tree) -> None:
        for name, stage in self._stages.items():
            stage.restore(state["stages"].get(name, {}))
        self._slots = state.get("slots", {})
        for reader, channels in self._queues.items():
            for channel in channels:
                saved = state.get("queues", {}).get(reader, {}).get(channel, {}).get("buffer", {})
                channels[channel] = [saved[str(i)] for i in range(len(saved))]

    def _send(self, sender: str, messages: Mapping[Channel, Tree]) -> None:
        for channel, message in messages.items():
            if channel not in self._stages[sender].outputs:
                raise ValueError(f"stage {sender} wrote to {channel.name} without declaring it")
            if channel.kind == "slot":
                version = self._slots.get(channel.name, {}).get("version", 0) + 1
                self._slots[channel.name] = {"version": version, "message": message}
                continue
            for reader, queues in self._queues.items():
                if len(queues.get(channel.name, ())) >= QUEUE_CAPACITY:
                    raise RunError(
                        f"{QUEUE_CAPACITY} messages wait in {channel.name}: the schedule does "
                        f"not run {reader} often enough"
                    )
                if channel.name in queues:
                    queues[channel.name].append(message)
