"""The rows of the log as TensorBoard events."""

import math
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from meta_mb.runs.files import writing
from meta_mb.runs.progress import Row

_PATTERN = "events.out.tfevents.*.meta-mb"


class EventFile:
    """Starts a file with `rows` in place of older ones, so that a resumed run has one curve."""

    def __init__(self, folder: Path, rows: Iterable[Row]) -> None:
        self._path = folder / f"events.out.tfevents.{time.time_ns()}.meta-mb"
        with writing(self._path):
            folder.mkdir(exist_ok=True)
            older = list(folder.glob(_PATTERN))
            self.add(rows)
            for old in older:
                old.unlink()

    def add(self, rows: Iterable[Row]) -> None:
        # Imported here, to keep it out of commands that only read runs.
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        with writing(self._path), self._path.open("ab") as file:
            writer = RecordWriter(file)
            if not file.tell():
                header = Event(wall_time=time.time(), file_version="brain.Event:2")
                writer.write(header.SerializeToString())
            for row in rows:
                event = Event(wall_time=time.time(), step=int(row["n_timesteps"]))
                for name, value in row.items():
                    if not math.isnan(value):
                        event.summary.value.add(tag=name, simple_value=value)
                writer.write(event.SerializeToString())


def read_events(folder: Path) -> Iterator[Row]:
    """The rows that the files hold, in single precision."""
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

    for path in sorted(folder.glob(_PATTERN)):
        for event in LegacyEventFileLoader(str(path)).Load():
            row = {value.tag: value.simple_value for value in event.summary.value}
            yield row | {"n_timesteps": event.step}
