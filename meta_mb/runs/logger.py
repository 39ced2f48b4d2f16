"""The tabular log of one run."""

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Self

import numpy as np

from meta_mb.runs.curves import run_curve
from meta_mb.runs.events import EventFile
from meta_mb.runs.files import writing
from meta_mb.runs.folder import RunFolder
from meta_mb.runs.heartbeat import Heartbeat
from meta_mb.runs.history import restored_rows
from meta_mb.runs.plots import Panel, draw_curves
from meta_mb.runs.progress import Row, read_progress
from meta_mb.runs.progress_writer import ProgressTable
from meta_mb.runs.terminal import Terminal
from meta_mb.runs.text_log import append_to_log

_PLOTTED = (
    "AverageReturn",
    "EvalReturn",
    "Step_0-AverageReturn",
    "ImaginedReturn",
    "EstimatedReturn",
)
_MOSTLY = 0.9


class TabularLogger:
    """Sends each row to `progress.csv`, `log.txt`, TensorBoard and the terminal.

    Args:
        iterations: How many iterations are done. Rows of later ones are dropped.
        stored: The snapshot's copy of the table.
    """

    def __init__(
        self, folder: RunFolder, iterations: int = 0, stored: str = "", quiet: bool = False
    ) -> None:
        self._folder = folder
        self._table = ProgressTable(folder.progress, restored_rows(folder.path, iterations, stored))
        self._events = EventFile(folder.events, self._table.rows)
        self._iterations = iterations
        self._worker_tables: dict[str, ProgressTable] = {}
        steps = int(self._table.rows[-1]["n_timesteps"]) if self._table.rows else 0
        self._terminal = Terminal(steps, folder.record.settings["total_steps"], quiet)
        self._heartbeat: Heartbeat | None = None
        self._has_diverged = False

    @property
    def table(self) -> str:
        """The text of `progress.csv`."""
        return self._table.text

    def log(self, row: Row) -> None:
        self._table.add(row)
        self._events.add([row])
        width = max(map(len, row))
        lines = [f"{name:<{width}}  {x:.7g}" for name, x in row.items() if not math.isnan(x)]
        self.note("\n".join(["-" * (width + 14), *lines]))
        self._terminal.show(row)
        if self._heartbeat:
            self._heartbeat.reset()
        if row.get("DivergedShare", 0) > _MOSTLY and not self._has_diverged:
            self._has_diverged = True
            self.say(
                f"{row['DivergedShare']:.0%} of what was imagined diverged, so the model gives "
                "little guidance. If DivergedShare stays so high, raise model.divergence_margin"
            )

    @contextlib.contextmanager
    def watching(self, working: Callable[[], Sequence[str]]) -> Iterator[None]:
        """Within the block, name the stages that are `working` whenever a row is long in coming."""

        def tell(message: str) -> None:
            self.note(message)
            self._terminal.show_status(message)

        with contextlib.closing(Heartbeat(working, tell)) as self._heartbeat:
            yield

    def log_workers(self, progress: Row, rows: Mapping[str, Row]) -> None:
        """Add a row to each worker's own table."""
        for name, row in rows.items():
            if name not in self._worker_tables:
                with writing(self._folder.workers):
                    self._folder.workers.mkdir(exist_ok=True)
                path = self._folder.workers / f"{name}.csv"
                found = read_progress(path) if self._iterations and path.exists() else []
                kept = [x for x in found if x.get("Itr", math.inf) < self._iterations]
                self._worker_tables[name] = ProgressTable(path, kept, progress)
            self._worker_tables[name].add({**progress, **row})

    def say(self, message: str) -> None:
        """Put a message on the terminal and in `log.txt`."""
        self.note(message)
        self._terminal.say(message)

    def note(self, message: str) -> None:
        """Put a message in `log.txt` alone."""
        append_to_log(self._folder.log, message)

    def draw(self) -> None:
        """Bring `progress.png` up to date."""
        rows, record = self._table.rows, self._folder.record
        steps, *columns = (
            np.array([row.get(name, math.nan) for row in rows])
            for name in ("n_timesteps", *_PLOTTED)
        )
        curves = {name: run_curve(steps, y) for name, y in zip(_PLOTTED, columns, strict=True)}
        lines = {name: curve for name, curve in curves.items() if len(curve.x)}
        source = record.settings["env"] or record.components.get("env", "stored data")
        title = f"{record.method} on {source}"
        draw_curves(self._folder.plot, "n_timesteps", [Panel("return", lines, title)])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._terminal.close()
