"""Reading a table of numbers, as programs write it and as spreadsheets save it again."""

import csv
import io
import itertools
import math
import re
import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from meta_mb.core import UserError
from meta_mb.runs.files import read_text

_SEPARATORS = ",;\t"
_TITLE_LINES, _SAMPLED_ROWS = 30, 1000
_EMPTY = ("", "none", "null", "na", "n/a", "#n/a")
_GROUPED = {x: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{x}\d{{3}})+") for x in ".,"}
_NUMBER = re.compile(r"[-+−]?[\d.,]+([eE][-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)


class Table:
    """A CSV file's columns, by name. Only those that are asked for must hold numbers.

    Titles above the header, empty rows, and a last line that is still being written are left out.

    Args:
        expected: Names that mark a line as the header.
    """

    def __init__(self, path: Path, expected: frozenset[str] = frozenset()) -> None:
        self.path, text = path, read_text(path)
        lines = text.split("\n")
        start, self._separator = _find_header(lines[:_TITLE_LINES], expected)
        self._is_plain = self._separator == "," and text.find('"', len(lines[0])) < 0
        rows = self._split(lines, start)
        header = [name.strip() for name in next(rows, (0, []))[1]]
        self._places = {name: place for place, name in enumerate(header) if name}
        if twice := [x for place, x in enumerate(header) if x and self._places[x] != place]:
            raise UserError(f"{path} has two columns named {twice[0]}")
        self._lines: list[int] = []
        self._rows: list[list[str]] = []
        for line, cells in rows:
            if (cells[0].strip() or any(map(str.strip, cells))) and (
                len(cells) == len(header) or self._fits(cells, len(header), line, len(lines))
            ):
                self._lines.append(line)
                self._rows.append(cells)
        self._open_place = len(header) - 1 if self._lines[-1:] == [len(lines)] else None

    @property
    def names(self) -> list[str]:
        return list(self._places)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, name: str) -> np.ndarray:
        """A column, with NaN for an empty cell."""
        place = self._places[name]
        cells = [row[place] for row in self._rows]
        if place == self._open_place and cells[-1]:
            warnings.warn(
                f"{self.path} does not end with a line break, so its last {name} may be "
                "half-written, and is left out",
                stacklevel=1,
            )
            cells[-1] = ""
        if self._is_plain:
            try:
                return np.array([float(cell or "nan") for cell in cells])
            except ValueError:
                pass
        return np.array([self._number(x, n, name) for x, n in zip(cells, self._lines, strict=True)])

    def _split(self, lines: list[str], start: int) -> Iterator[tuple[int, list[str]]]:
        """Each row from the header on, with the number of its last line."""
        if not any('"' in line for line in lines[start:]):  # several times as fast as `csv`
            yield from enumerate((line.split(self._separator) for line in lines[start:]), start + 1)
            return
        reader = _reader("\n".join(lines[start:]), self._separator)
        try:
            yield from ((start + reader.line_num, cells or [""]) for cells in reader)
        except csv.Error as error:
            raise UserError(f"{self.path} is not a CSV file: {error}") from error

    def _fits(self, cells: list[str], width: int, line: int, last_line: int) -> bool:
        """Whether to keep a row whose width is not the header's."""
        if len(cells) > width and not any(map(str.strip, cells[width:])):
            return True
        if len(cells) < width and line == last_line:
            return False
        raise UserError(f"{self.path}, line {line}: {len(cells)} cells under {width} names")

    @cached_property
    def _decimal_marks(self) -> str:
        """The marks that some cell shows to stand before a fraction, not between thousands."""
        cells = {x.strip() for row in self._rows[:_SAMPLED_ROWS] for x in row}
        numbers = [x.replace("−", "-") for x in cells if _NUMBER.fullmatch(x)]
        last = {
            mark
            for x in numbers
            if (mark := max(".,", key=x.rfind)) in x and not _GROUPED[mark].fullmatch(x)
        }
        return "".join(last)

    def _number(self, cell: str, line: int, name: str) -> float:
        text, marks = cell.strip().replace("−", "-"), self._decimal_marks
        if text.lower() in _EMPTY:
            return math.nan
        where = f"{self.path}, line {line}: {name} is {cell!r}"
        doubtful = "," if self._separator == "," and not marks else ".,"
        if len(marks) != 1 and any(_GROUPED[x].fullmatch(text) for x in doubtful):
            raise UserError(
                f"{where}, which may be a fraction or thousands; save the file with commas "
                "between cells and points in numbers"
            )
        mark = marks if len(marks) == 1 else max(".,", key=text.rfind)
        whole, point, fraction = text.partition(mark)
        if _GROUPED[other := "," if mark == "." else "."].fullmatch(whole):
            whole = whole.replace(other, "")
        try:
            if other in whole + fraction:
                raise ValueError
            return float(whole + "." * bool(point) + fraction)
        except ValueError:
            raise UserError(f"{where}, which is not a number like the others") from None


def _reader(text: str, separator: str) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _find_header(lines: list[str], expected: frozenset[str]) -> tuple[int, str]:
    """The line and separator that give the most names, or expected ones."""

    def merit(choice: tuple[int, str]) -> tuple[int, int]:
        line = lines[choice[0]][: csv.field_size_limit()]
        cells = [cell.strip() for cell in next(_reader(line, choice[1]), [])]
        has_names = not (any(map(_NUMBER.fullmatch, cells)) or line.startswith("sep="))
        return len(expected.intersection(cells)), has_names * sum(map(bool, cells))

    return max(itertools.product(range(len(lines)), _SEPARATORS), key=merit)
