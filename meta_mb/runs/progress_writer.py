"""Writing `progress.csv`."""

import csv
import io
import math
import os
from collections.abc import Iterable
from pathlib import Path

from meta_mb.runs.files import replacing, writing
from meta_mb.runs.progress import FIRST_COLUMNS, Row, read_progress


class ProgressTable:
    """Writes the file. It keeps the first `iterations` rows of one that is there already."""

    def __init__(self, path: Path, iterations: int, first: Iterable[str] = FIRST_COLUMNS) -> None:
        self._path = path
        found = read_progress(path) if iterations and path.exists() else []
        self.rows: list[Row] = [row for row in found if row.get("Itr", math.inf) < iterations]
        self._columns = dict.fromkeys([*first, *(self.rows[0] if self.rows else ())])
        self._rewrite()

    def add(self, row: Row) -> None:
        """Put a row on disk. A column that is new is added to the rows before it."""
        self.rows.append(row)
        if row.keys() - self._columns.keys():
            self._columns |= dict.fromkeys(row)
            self._rewrite()
            return
        with writing(self._path), self._path.open("ab") as file:
            file.write(_lines([self._cells(row)]))
            file.flush()
            os.fsync(file.fileno())

    def _rewrite(self) -> None:
        with replacing(self._path) as file:
            file.write(_lines([self._columns, *map(self._cells, self.rows)]))

    def _cells(self, row: Row) -> list[str]:
        values = [float(row.get(name, math.nan)) for name in self._columns]
        return ["" if math.isnan(x) else repr(x).removesuffix(".0") for x in values]


def _lines(rows: Iterable[Iterable[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
