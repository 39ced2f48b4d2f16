"""Writing `progress.csv`."""

import csv
import io
import math
import os
from collections.abc import Iterable
from pathlib import Path

from meta_mb.runs.files import replacing, writing
from meta_mb.runs.progress import FIRST_COLUMNS, Row


class ProgressTable:
    """Writes the file, beginning with `rows`, in place of one that is there already."""

    def __init__(
        self, path: Path, rows: Iterable[Row] = (), first: Iterable[str] = FIRST_COLUMNS
    ) -> None:
        self._path, self.rows = path, list(rows)
        self._columns = dict.fromkeys([*first, *(name for row in self.rows for name in row)])
        self._rewrite()

    @property
    def text(self) -> str:
        """All that the file holds."""
        return "".join(self._written)

    def add(self, row: Row) -> None:
        """Put a row on disk. A column that is new is added to the rows before it."""
        self.rows.append(row)
        if row.keys() - self._columns.keys():
            self._columns |= dict.fromkeys(row)
            self._rewrite()
            return
        self._written.append(_lines([self._cells(row)]))
        with writing(self._path), self._path.open("ab") as file:
            file.write(self._written[-1].encode())
            file.flush()
            os.fsync(file.fileno())

    def _rewrite(self) -> None:
        self._written = [_lines([self._columns, *map(self._cells, self.rows)])]
        with replacing(self._path) as file:
            file.write(self.text.encode())

    def _cells(self, row: Row) -> list[str]:
        values = [float(row.get(name, math.nan)) for name in self._columns]
        return ["" if math.isnan(x) else repr(x).removesuffix(".0") for x in values]


def _lines(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
