"""A controller's log: a CSV or Parquet table with a row for each moment."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from meta_mb.core import UserError
from meta_mb.core.errors import describe, missing_column
from meta_mb.core.imports import import_extra
from meta_mb.datasets.clock import are_gaps, readings, usual_interval
from meta_mb.datasets.dataset import Dataset
from meta_mb.runs.tables import as_numbers, read_cells

_CLOCKS = ("time", "timestamp", "datetime", "time_s")
_FEW_GAPS, _MOST_GAPS = 5, 0.1  # a count, and a fraction of the steps
_TRUTHS = {"true": "1", "false": "0", "yes": "1", "no": "0"}


@dataclass(frozen=True)
class Columns:
    """Names in the header. A row's action is taken on its observation, and earns its reward."""

    observations: Sequence[str]
    actions: Sequence[str]
    reward: str | None = None
    episode: str | None = None
    terminated: str | None = None
    time: str | None = None
    time_format: str | None = None

    def named(self) -> list[str]:
        singles = (
            self.reward,
            self.episode,
            self.terminated,
            None if self.time == "none" else self.time,
        )
        return [*self.observations, *self.actions, *filter(None, singles)]


def read_log(path: Path, columns: Columns, cut_bad_rows: bool, discrete: bool) -> Dataset:
    """A step leads from one row to the next, unless an episode's end or a gap lies between."""
    table = _Table(path, columns, cut_bad_rows)
    labels = table.labels(columns.episode)
    follows = np.append(labels[:-1] == labels[1:], False)
    ends = np.zeros(len(labels), bool)
    if columns.terminated:
        ends = table.numbers([columns.terminated], follows)[:, 0] > 0
    follows &= ~ends
    episodes = np.cumsum(np.r_[0, ~follows[:-1]])
    follows &= ~table.gaps(columns, follows)
    obs, actions = table.numbers(columns.observations), table.numbers(columns.actions, follows)
    rewards = table.numbers([columns.reward] if columns.reward else [], follows)
    is_seen = np.isfinite(obs).all(axis=1) & (labels != "")
    is_whole = is_seen & np.isfinite(np.c_[actions, rewards]).all(axis=1)
    is_last_step = ends & is_whole & bool(columns.reward)  # its outcome is not in the table
    rows = np.flatnonzero(is_whole & follows & np.roll(is_seen, -1) | is_last_step)
    if not len(rows):
        raise UserError(
            f"{path} has no two good rows of one episode that follow each other; each episode's "
            "rows must stand together, in the order of time"
        )
    if discrete and (fractional := (actions[rows] % 1 != 0).any(axis=1)).any():
        raise UserError(f"{table.place(rows[fractional][0])}: a discrete action is no whole number")
    if is_last_step.any():
        table.news.append(
            f"{is_last_step.sum()} terminal row(s) have an action and a reward, and so are the "
            "steps that terminate. Their own observations stand in for the unknown next ones"
        )
    following = rows + ~is_last_step[rows]
    terminated = is_last_step[rows] | (ends & ~is_last_step)[following]
    steps = {
        "observations": obs[rows],
        "actions": actions[rows].astype(int if discrete else float),
        "next_observations": obs[following],
        "terminated": terminated,
        "truncated": (np.diff(rows, append=-1) != 1) & ~terminated,
    } | ({"rewards": rewards[rows, 0]} if columns.reward else {})
    names = {"observation_names": [*columns.observations], "action_names": [*columns.actions]}
    return Dataset(steps, names, table.findings(), len(np.unique(episodes[rows])))


class _Table:
    """Its index holds the numbers by which a person finds a row."""

    def __init__(self, path: Path, columns: Columns, cut_bad_rows: bool) -> None:
        self._path, self._cuts, self._mark = path, cut_bad_rows, "."
        self._bad, self.news = set[int](), list[str]()
        if path.suffix.lower() in (".parquet", ".pq"):
            self._unit, self._cells = "row", _read_parquet(path)
        else:
            numeric = [*columns.observations, *columns.actions, columns.reward or ""]
            self._unit = "line"
            self._cells, self._mark = read_cells(
                path,
                columns.named(),
                lambda header: [_clock(columns, header), *(_find(x, header) for x in numeric)],
                cut_bad_rows,
            )
        self._header = [*map(str, self._cells)]
        if self._cells.empty:
            raise UserError(f"{path} has no rows")
        for name in columns.named():
            self._column(name)
        seen, done = ([*map(self._name, x)] for x in (columns.observations, columns.actions))
        if both := [x for x in done if x in seen]:
            raise UserError(f"{both[0]} is named as an observation and as an action")
        if twice := [x for x in seen + done if (seen + done).count(x) > 1]:
            raise UserError(f"{twice[0]} is named twice")

    def place(self, row: int) -> str:
        return f"{self._path}, {self._unit} {self._cells.index[row]}"

    def labels(self, name: str | None) -> np.ndarray:
        if name is None:
            return np.full(len(self._cells), "all")
        labels = self._column(name).astype("string").fillna("").to_numpy(str)
        if (labels == "").any() and not self._cuts:
            raise UserError(
                f"{self.place(int(np.argmax(labels == '')))}: {name} is blank, but each row must "
                "name its episode. Fill it in, or leave out such rows with --cut-bad-rows"
            )
        self._note_bad(labels == "", name)
        return labels

    def numbers(self, names: Sequence[str], needed: np.ndarray | bool = True) -> np.ndarray:
        """As `[row, name]`. A bad cell is refused in a row where it is `needed`, or else is NaN."""
        values = np.zeros((len(self._cells), len(names)))
        for place, name in enumerate(names):
            values[:, place] = self._numeric(self._column(name))
            self._note_bad(~np.isfinite(values[:, place]) & needed, name)
        return np.where(np.isfinite(values), values, np.nan)

    def gaps(self, columns: Columns, follows: np.ndarray) -> np.ndarray:
        """The rows after which time jumps. A column that is named like a clock is taken unasked."""
        name = _clock(columns, self._header)
        if name is None or not follows.any():
            self.news.append("No gaps in time were looked for; --time names a column of times")
            return np.zeros_like(follows)
        intervals, *others = self._intervals(name, columns.time_format)
        usual, cure = usual_interval(intervals[follows]), "or give --time none to ignore it"
        if not usual > 0:
            raise UserError(
                f"in {self._path}, {name} must hold numbers or times that rise from row to row. "
                f"Sort the rows, or name the times' form with --time-format, {cure}"
            )
        gaps = follows & are_gaps(intervals, usual)
        if any((gaps != follows & are_gaps(x, usual_interval(x[follows]))).any() for x in others):
            raise UserError(
                f"in {self._path}, the day or the month may come first in {name}. Say which, as in "
                "--time-format '%d/%m/%Y %H:%M:%S'"
            )
        if not columns.time and gaps.sum() > max(_FEW_GAPS, _MOST_GAPS * follows.sum()):
            raise UserError(
                f"in {self._path}, {gaps.sum()} of {follows.sum()} intervals of {name} are far "
                f"from the usual {usual:g}: its times are uneven or rounded, or it is no clock. "
                f"Give --time {name} to leave those steps out, {cure}"
            )
        first = f", the first after {self.place(int(np.argmax(gaps)))}" if gaps.any() else ""
        self.news.append(f"{gaps.sum()} gap(s) in {name}, whose usual step is {usual:g}{first}")
        return gaps

    def findings(self) -> list[str]:
        if not self._bad:
            return self.news
        cut = f"{len(self._bad)} bad row(s) were cut out, the first at {self.place(min(self._bad))}"
        return [*self.news, cut]

    def _name(self, name: str) -> str | None:
        return _find(name, self._header)

    def _column(self, name: str) -> pd.Series:
        if (found := self._name(name)) is None:
            raise missing_column(self._path, name, self._header)
        if self._header.count(found) > 1:
            raise UserError(f"{self._path} has two columns named {found}")
        return self._cells[found]

    def _numeric(self, cells: pd.Series) -> np.ndarray:
        if cells.dtype.kind in "biuf":
            return cells.to_numpy(float, na_value=np.nan)
        return as_numbers(cells.astype(str).str.lower().replace(_TRUTHS), self._mark)

    def _intervals(self, name: str, time_format: str | None) -> list[np.ndarray]:
        cells = self._column(name)
        may_count = not time_format and cells.dtype.kind not in "mM"
        if may_count and np.isfinite(numbers := self._numeric(cells)).any():
            return [np.diff(numbers, append=np.nan)]
        try:
            return readings(cells, time_format)
        except ValueError as error:
            raise UserError(f"cannot read {name} as times: {error}") from error

    def _note_bad(self, is_bad: np.ndarray, name: str) -> None:
        if is_bad.any() and not self._cuts:
            cell = self._column(name).iloc[row := int(np.argmax(is_bad))]
            what = (
                "blank" if np.ndim(cell) == 0 and (pd.isna(cell) or cell == "") else f"{cell!r:.40}"
            )
            raise UserError(
                f"{self.place(row)}: {name} is {what}, where a number is needed. Mend it, or give "
                "--cut-bad-rows to leave out the steps that touch such rows"
            )
        self._bad.update(np.flatnonzero(is_bad).tolist())


def _clock(columns: Columns, header: Sequence[str]) -> str | None:
    """The column of times. `T` is more often a temperature."""
    if columns.time:
        return None if columns.time == "none" else _find(columns.time, header)
    unused = [x for x in header if x not in {_find(name, header) for name in columns.named()}]
    found = [*(_find(x, unused) for x in _CLOCKS), "t" * ("t" in unused)]
    return next(filter(None, found), None)


def _find(name: str, header: Sequence[str]) -> str | None:
    """The column of that name, or the only one that differs from it in case or spaces."""

    def plain(text: str) -> str:
        return "".join(unicodedata.normalize("NFC", text).casefold().split())

    alike = [x for x in header if plain(x) == plain(name)]
    return name if name in header else alike[0] if len(alike) == 1 else None


def _read_parquet(path: Path) -> pd.DataFrame:
    arrow = import_extra("pyarrow", "data")
    try:
        table = pd.read_parquet(path)
    except (OSError, arrow.ArrowException) as error:
        raise UserError(f"cannot read {path} as Parquet: {describe(error)}") from error
    if table.index.names == [None] and table.index.dtype.kind in "mM" and "time" not in table:
        table = table.rename_axis("time")
    table = table.reset_index(drop=not any(table.index.names)).rename(columns=str)
    return table.set_axis(np.arange(1, len(table) + 1))
