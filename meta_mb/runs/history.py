"""Putting a run's table together again, from whichever of its files still have the rows."""

import contextlib
import csv
import math
import re
import shutil
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from meta_mb.core import UserError
from meta_mb.runs.events import read_events
from meta_mb.runs.files import writing
from meta_mb.runs.progress import Row, read_progress


def restored_rows(run: Path, iterations: int, stored: str) -> list[Row]:
    """The rows of the first iterations. `stored` is the snapshot's copy of the table, if any."""
    if not iterations:
        return []
    rows = _by_iteration(_table(run / "progress.csv"))
    for number, row in _by_iteration(_parsed(stored)).items():
        rows[number] = {**rows.get(number, {}), **row}
    for source in (_log(run / "log.txt"), read_events(run / "tensorboard")):
        if rows.keys() >= set(range(iterations)):
            break
        rows = _by_iteration(source) | rows
    if lost := sorted(set(range(iterations)) - rows.keys()):
        message = f"no file of the run has the rows of {len(lost)} iteration(s) from {lost[0]} on"
        warnings.warn(message, stacklevel=1)
    return [rows[number] for number in range(iterations) if number in rows]


def logged_iterations(run: Path) -> int:
    """How many iterations the run's files know of."""
    with contextlib.suppress(UserError):
        if rows := read_progress(run / "progress.csv"):
            return len(rows)
    return len(
        _by_iteration(_log(run / "log.txt")) or _by_iteration(read_events(run / "tensorboard"))
    )


def _by_iteration(rows: Iterable[Row]) -> dict[int, Row]:
    """Where an iteration was computed again, its last row."""
    return {int(row["Itr"]): row for row in rows if math.isfinite(row.get("Itr", math.nan))}


def _table(path: Path) -> list[Row]:
    try:
        return [*read_progress(path)] if path.exists() else []
    except UserError as error:
        kept = path.with_name(f"progress.{path.stat().st_mtime_ns}.bak")
        with writing(kept):
            shutil.copy(path, kept)
        warnings.warn(f"{error}; it is kept as {kept.name}, and written anew", stacklevel=1)
        return []


def _parsed(text: str) -> Iterator[Row]:
    for row in csv.DictReader(text.splitlines()):
        yield {name: float(cell or "nan") for name, cell in row.items()}


def _log(path: Path) -> Iterator[Row]:
    """The rows as `TabularLogger` writes them, each below a rule, to seven digits."""
    text = path.read_text("utf-8", errors="replace") if path.exists() else ""
    for block in re.findall(r"^-{14,}\n((?:.+  +(?:[-+.\de]+|-?inf)\n)+)", text, re.MULTILINE):
        cells = (line.rsplit(maxsplit=1) for line in block.splitlines())
        yield {name.strip(): float(value) for name, value in cells}
