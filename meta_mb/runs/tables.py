"""Reading a table of numbers, as programs write it and as spreadsheets save it again."""

import contextlib
import csv
import io
import itertools
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Sized
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from meta_mb.core import UserError
from meta_mb.runs.files import read_text

Selector = Callable[[list[str]], Iterable[str | None]]

_TITLE_LINES, _HEAD_SIZE = 30, 100_000
_EMPTY = ("", "None", "none", "null", "NULL", "NA", "na", "N/A", "n/a", "#N/A", "nan", "NaN", "NAN")
_OPTIONS: Any = {"index_col": False, "skipinitialspace": True, "na_values": _EMPTY}
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = re.compile(
    r"[-+]?((\d+|\d{1,3}([.,])\d{3}(\3\d{3})*(?!\3)|(?=[.,]\d))([.,]\d*)?(e[-+]?\d+)?|inf)",
    re.IGNORECASE | re.ASCII,
)


def read_table(
    path: Path, expected: Iterable[str], select: Selector | None, is_name: Selector | None = None
) -> pd.DataFrame:
    """A CSV file as floats, without its title, its empty rows and a half-written last row.

    Args:
        expected: Names that mark a line as the header.
        select: Given the header, the columns to read. None reads all, and lets text stay text.
        is_name: Likewise, those of them that hold names. Such a table is no log, and so is whole.
    """
    text, start, separator, header = _beneath_header(path, expected)
    if twice := [x for place, x in enumerate(header) if x and x in header[:place]]:
        raise UserError(f"{path} has two columns named {twice[0]}")
    chosen = set(filter(None, select([*filter(None, header)]) if select else header))
    names = {str(place): name for place, name in enumerate(header) if name in chosen}
    labels = set(is_name(header)) if is_name else set()
    text += "\n" * (is_name is not None)
    if last := text[text.rfind("\n") + 1 :]:
        text, cells, place = text.removesuffix(last), _cells(last, separator), len(header) - 1
        if len(cells) > place:
            text += "".join(f'"{x}"{separator}' for x in cells[:place]) + "\n"
            if cells[place] and str(place) in names:
                message = f"{path} does not end with a line break, so its last {header[-1]}"
                warnings.warn(f"{message} may be half-written, and is left out", stacklevel=1)
    data = text.encode()

    def parse(kind: type) -> pd.DataFrame:
        columns: Any = {"names": [*map(str, range(len(header)))], "usecols": [*names]}
        columns["dtype"] = {place: kind for place, x in names.items() if x not in labels}
        columns["converters"] = {place: _name for place, x in names.items() if x in labels}
        if labels:  # a name may be None
            columns |= {
                "keep_default_na": False,
                "na_values": dict.fromkeys(columns["dtype"], _EMPTY),
            }
        table = pd.read_csv(io.BytesIO(data), sep=separator, **_OPTIONS | columns)
        table.attrs["header"] = [*filter(None, header)]
        return table.dropna(how="all", ignore_index=True).rename(columns=names)

    # pandas checks no row's width when it selects columns, but a program's log shows by its commas.
    commas, lines = (np.count_nonzero(np.frombuffer(data, np.uint8) == x) for x in b",\n")
    if separator == "," and commas == (len(header) - 1) * lines and b'"' not in data:
        with contextlib.suppress(ValueError):
            return parse(float)
    try:
        numeric = [None if name in labels else name for name in header]
        mark, texts = _inspect(path, text, start, separator, numeric, chosen, bool(select))
        table, plain = parse(str), str.maketrans(mark, ".", ".,".replace(mark, ""))
        # pandas' own `thousands` rounds the last digit.
        for name in chosen.difference(texts, labels):
            numbers = table[name].str.strip().str.translate(plain)
            table[name] = numbers.mask(numbers.isin(_EMPTY)).astype(float)
    except (csv.Error, pd.errors.ParserError) as error:
        raise UserError(f"{path} is not a CSV file: {error}") from error
    return table


def read_cells(
    path: Path, expected: Iterable[str], numeric: Selector, blanks_ragged_rows: bool
) -> tuple[pd.DataFrame, str]:
    """A CSV file's cells as text, by line number, and the decimal mark of its `numeric` columns."""
    text, start, separator, header = _beneath_header(path, expected)
    names = set(numeric(header))
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        kinds = [name if name in names else None for name in header]
        mark = _inspect(path, text, start, separator, kinds, set(), False, blanks_ragged_rows)[0]
        lines = {}
        for row in rows:
            if any(cells := [*map(str.strip, row)]):
                whole = [""] * len(header) if _is_ragged(cells, header) else cells[: len(header)]
                lines[start + 1 + rows.line_num] = whole
    except csv.Error as error:
        raise UserError(f"{path} is not a CSV file: {error}") from error
    table = pd.DataFrame([*lines.values()], [*lines], header, dtype=str)
    return table.drop(columns="", errors="ignore"), mark


def as_numbers(cells: pd.Series, mark: str) -> np.ndarray:
    """NaN where a cell is no number."""
    plain = cells.str.translate(str.maketrans(mark, ".", ".,".replace(mark, "")))
    return (
        plain.where(np.array([bool(_NUMBER.fullmatch(str(x))) for x in cells]))
        .astype(float)
        .to_numpy()
    )


def header_of(path: Path, expected: Iterable[str]) -> list[str]:
    """The names of a table's columns, as `read_table` finds them."""
    return _find_header(read_text(path)[:_HEAD_SIZE], {x.lower() for x in expected})[2]


def _beneath_header(path: Path, expected: Iterable[str]) -> tuple[str, int, str, list[str]]:
    """The text of the rows, and what `_find_header` gives."""
    text = read_text(path).replace("−", "-")
    start, separator, header = _find_header(text[:_HEAD_SIZE], {x.lower() for x in expected})
    return "".join(text.split("\n", start + 1)[start + 1 :]), start, separator, header


def _inspect(
    path: Path,
    text: str,
    start: int,
    separator: str,
    header: list[str | None],
    chosen: set[str],
    is_strict: bool,
    skips_ragged_rows: bool = False,
) -> tuple[str, set[str]]:
    """Refuse what pandas would misread. Give the decimal mark, and the columns of text."""
    decimals, doubtful, texts = (dict[str, str]() for _ in range(3))  # each with its first cell
    numeric = set()
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for line, row in enumerate(rows, start + 2):
        cells = [*map(str.strip, row)]
        if _is_ragged(cells, header):
            if skips_ragged_rows:
                continue
            raise UserError(f"{path}, line {line}: {len(cells)} cells under {len(header)} names")
        for name, cell in zip(header, cells, strict=False):
            if name is None:  # a column of names
                continue
            where = f"{path}, line {line}: {name} is {cell!r}"
            if _NUMBER.fullmatch(cell):
                numeric.add(name)
                if cell.count(mark := max(".,", key=cell.rfind)) > 1:  # so it parts thousands
                    decimals.setdefault(".,".replace(mark, ""), where)
                elif mark in cell:
                    (doubtful if _AMBIGUOUS.fullmatch(cell) else decimals).setdefault(mark, where)
            elif cell not in _EMPTY and name in chosen:
                texts.setdefault(name, where)
    for where in (x for name, x in texts.items() if is_strict or name in numeric):
        raise UserError(f"{where}, which is not a number like the others")
    cure = "save the file with commas between cells and points in numbers"
    if len(decimals) == 2:
        raise UserError(f"{[*decimals.values()][1]}, but others have another decimal mark; {cure}")
    for where in (x for mark, x in doubtful.items() if not decimals and mark + separator != ".,"):
        raise UserError(f"{where}, which may be a fraction or thousands; {cure}")
    return next(iter(decimals), "."), set(texts)


def _is_ragged(cells: list[str], header: Sized) -> bool:
    return any(cells) and (len(cells) < len(header) or any(cells[len(header) :]))


def _name(cell: str) -> str | None:
    return unicodedata.normalize("NFC", cell.strip()) or None


def _cells(line: str, separator: str) -> list[str]:
    row = csv.reader([line[:_HEAD_SIZE]], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(row) or [""]]


def _find_header(text: str, expected: set[str]) -> tuple[int, str, list[str]]:
    """The line and separator that give the most names, or expected ones, and those names."""

    def merit(choice: tuple[int, str, list[str]]) -> tuple[int, int]:
        cells = [cell.lower() for cell in choice[2] if cell]
        has_names = not any(_NUMBER.fullmatch(x) or x.startswith("sep=") for x in cells)
        return len(expected.intersection(cells)), has_names * len(cells)

    lines = itertools.product(enumerate(text.split("\n")[:_TITLE_LINES]), ",;\t")
    return max(
        ((number, x, _cells(line.removeprefix("# "), x)) for (number, line), x in lines), key=merit
    )
