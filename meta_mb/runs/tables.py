"""Reading a table of numbers, as programs write it and as spreadsheets save it again."""

import csv
import io
import itertools
import re
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from meta_mb.core import UserError
from meta_mb.runs.files import read_text

Selector = Callable[[list[str]], Iterable[str | None]]

_TITLE_LINES, _HEAD_SIZE = 30, 100_000
_EMPTY = ("", "none", "null", "na", "n/a", "#n/a")
_GROUPED = {x: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{x}\d{{3}})+") for x in ".,"}
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)


def read_table(path: Path, expected: Iterable[str], select: Selector | None) -> pd.DataFrame:
    """A CSV file as floats, without its title, its empty rows and a half-written last row.

    Args:
        expected: Names that mark a line as the header.
        select: Given the header, the columns to read. None reads all, and lets text stay text.
    """
    text = read_text(path).replace("−", "-")
    start, separator, header = _find_header(text[:_HEAD_SIZE], {x.lower() for x in expected})
    if twice := [x for place, x in enumerate(header) if x and x in header[:place]]:
        raise UserError(f"{path} has two columns named {twice[0]}")
    chosen = set(select([*filter(None, header)]) if select else header) - {""}
    names = {place: name for place, name in enumerate(header) if name in chosen}
    end = text.rfind("\n") + 1
    last = _cells(text[end:], separator)
    is_open = len(last) >= len(header) and any(last)
    text = text if is_open else text[:end]
    is_plain = separator == "," and not start and not is_open
    if (table := _read_plain(text, len(header), [*names]) if is_plain else None) is None:
        cells = _read_cells(path, text, start, separator, len(header))
        if is_open and len(cells) and len(header) - 1 in names and cells.iloc[-1, -1]:
            message = f"{path} does not end with a line break, so its last {header[-1]}"
            warnings.warn(f"{message} may be half-written, and is left out", stacklevel=1)
            cells.iloc[-1, -1] = ""
        table, marks = cells[[*names]].copy(), _decimal_marks(cells)
        for place, name in names.items():
            values = set(table[place]) - {""}
            if select or not values or any(map(_NUMBER.fullmatch, values)):
                numbered = ((x, f"{path}, line {line}: {name}") for line, x in table[place].items())
                table[place] = np.array([_number(*x, marks, separator) for x in numbered])
    table = table.set_axis([*names.values()], axis=1).reset_index(drop=True)
    table.attrs["header"] = [*filter(None, header)]
    return table


def _read_plain(text: str, width: int, places: list[int]) -> pd.DataFrame | None:
    """The fast way, for full rows of bare numbers. pandas checks no widths when it selects."""
    data = text.encode()
    codes = np.frombuffer(data, np.uint8)
    commas, lines = (np.count_nonzero(codes == ord(x)) for x in ",\n")
    if commas != (width - 1) * lines or data.find(b'"', data.find(b"\n")) >= 0:
        return None
    try:
        return pd.read_csv(io.BytesIO(data), usecols=places, dtype=float).dropna(how="all")
    except ValueError:
        return None


def _read_cells(path: Path, text: str, start: int, separator: str, width: int) -> pd.DataFrame:
    """The rows below the header as text, by line number."""
    lines = text.split("\n")[start + 1 :]
    try:
        cells = pd.read_csv(
            io.StringIO("\n".join(lines)),
            sep=separator,
            names=range(max([1, width, *(line.count(separator) + 1 for line in lines)])),
            dtype=str,
            engine="python",  # the one that tells a missing cell from an empty one
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except ValueError as error:
        raise UserError(f"{path} is not a CSV file: {error}") from error
    cells.index += start + 2
    counts, cells = cells.count(axis=1), cells.fillna("").transform(lambda x: x.str.strip())
    cells = cells[cells.ne("").any(axis=1)]
    for line in cells.index[
        (counts[cells.index] < width) | cells.iloc[:, width:].ne("").any(axis=1)
    ]:
        raise UserError(f"{path}, line {line}: {counts[line]} cells under {width} names")
    return cells.iloc[:, :width]


def _decimal_marks(cells: pd.DataFrame) -> str:
    """The marks that some cell shows to stand before a fraction, not between thousands."""
    numbers = filter(_NUMBER.fullmatch, set(cells.head(1000).to_numpy().flat))
    last = ((max(".,", key=x.rfind), x) for x in numbers)
    return "".join({mark for mark, x in last if mark in x and not _GROUPED[mark].fullmatch(x)})


def _number(cell: str, where: str, marks: str, separator: str) -> float:
    doubtful = "," if separator == "," and not marks else ".,"
    if len(marks) != 1 and any(_GROUPED[x].fullmatch(cell) for x in doubtful):
        raise UserError(
            f"{where} is {cell!r}, which may be a fraction or thousands; save the file with "
            "commas between cells and points in numbers"
        )
    mark = marks if len(marks) == 1 else max(".,", key=cell.rfind)
    whole, point, fraction = cell.partition(mark)
    if _GROUPED[other := "," if mark == "." else "."].fullmatch(whole):
        whole = whole.replace(other, "")
    try:
        if other in whole + fraction:
            raise ValueError
        return np.nan if cell.lower() in _EMPTY else float(whole + "." * bool(point) + fraction)
    except ValueError:
        raise UserError(f"{where} is {cell!r}, which is not a number like the others") from None


def _cells(line: str, separator: str) -> list[str]:
    row = csv.reader([line[:_HEAD_SIZE]], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(row)]


def _find_header(text: str, expected: set[str]) -> tuple[int, str, list[str]]:
    """The line and separator that give the most names, or expected ones, and those names."""

    def merit(choice: tuple[int, str, list[str]]) -> tuple[int, int]:
        cells = [cell.lower() for cell in choice[2] if cell]
        has_names = not any(_NUMBER.fullmatch(x) or x.startswith("sep=") for x in cells)
        return len(expected.intersection(cells)), has_names * len(cells)

    lines = itertools.product(enumerate(text.split("\n")[:_TITLE_LINES]), ",;\t")
    return max(((number, x, _cells(line, x)) for (number, line), x in lines), key=merit)
