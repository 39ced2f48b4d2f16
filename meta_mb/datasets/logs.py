"""A controller's log: a CSV or Parquet table with a row for each moment."""

import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from meta_mb.core import UserError
from meta_mb.core.errors import describe, missing_column
from meta_mb.core.imports import import_extra
from meta_mb.datasets.dataset import Dataset
from meta_mb.runs.tables import as_numbers, read_cells

_CLOCKS = ("time", "timestamp", "datetime", "time_s", "t")
_GAP = 1.5  # usual intervals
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

    def named(self) -> list[str]:
        singles = self.reward, self.episode, self.terminated, self.time
        return [*self.observations, *self.actions, *filter(None, singles)]


def read_log(path: Path, columns: Columns, cut_bad_rows: bool, discrete: bool) -> Dataset:
    """A step leads from one row to the next, unless an episode's end or a gap lies between."""
    table = _Table(path, columns, cut_bad_rows)
    labels = table.labels(columns.episode)
    follows = np.append(labels[:-1] == labels[1:], False)
    ends = np.zeros(len(labels), bool)
    if columns.terminated:  # it marks the row whose observation is the last
        ends = table.numbers([columns.terminated], follows)[:, 0] > 0
    follows &= ~ends
    gaps = table.gaps(columns, follows)
    follows &= ~gaps
    obs, actions = table.numbers(columns.observations), table.numbers(columns.actions, follows)
    rewards = table.numbers([columns.reward] if columns.reward else [], follows)
    is_seen = np.isfinite(obs).all(axis=1) & (labels != "")
    rows = np.flatnonzero(
        follows & is_seen & np.roll(is_seen, -1) & np.isfinite(np.c_[actions, rewards]).all(axis=1)
    )
    if not len(rows):
        raise UserError(f"{path} has no two good rows of one episode that follow each other")
    if discrete and (fractional := (actions[rows] % 1 != 0).any(axis=1)).any():
        raise UserError(f"{table.place(rows[fractional][0])}: a discrete action is no whole number")
    steps = {
        "observations": obs[rows],
        "actions": actions[rows].astype(int if discrete else float),
        "next_observations": obs[rows + 1],
        "terminated": ends[rows + 1],
        "truncated": (np.diff(rows, append=0) != 1) & ~ends[rows + 1],
    } | ({"rewards": rewards[rows, 0]} if columns.reward else {})
    names = {"observation_names": [*columns.observations], "action_names": [*columns.actions]}
    return Dataset(steps, names, table.findings())


class _Table:
    """Its index holds the numbers by which a person finds a row."""

    def __init__(self, path: Path, columns: Columns, cut_bad_rows: bool) -> None:
        self._path, self._cuts, self._mark = path, cut_bad_rows, "."
        self._bad, self._clock_news = set[int](), list[str]()
        if twice := [x for x in columns.observations if columns.observations.count(x) > 1]:
            raise UserError(f"the observation {twice[0]} is named twice")
        if both := [x for x in columns.actions if x in columns.observations]:
            raise UserError(f"{both[0]} is named as an observation and as an action")
        if path.suffix.lower() in (".parquet", ".pq"):
            self._unit, self._cells = "row", _read_parquet(path)
        else:
            numeric = [*columns.observations, *columns.actions, columns.reward or ""]
            self._unit = "line"
            self._cells, self._mark = read_cells(
                path, columns.named(), lambda header: [_find(x, header) for x in numeric]
            )
        self._header = [*map(str, self._cells)]
        if self._cells.empty:
            raise UserError(f"{path} has no rows")
        for name in columns.named():
            self._column(name)

    def place(self, row: int) -> str:
        return f"{self._path}, {self._unit} {self._cells.index[row]}"

    def labels(self, name: str | None) -> np.ndarray:
        if name is None:
            return np.full(len(self._cells), "all")
        labels = self._column(name).astype("string").fillna("").to_numpy(str)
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
        header = [x for x in self._header if x not in map(self._name, columns.named())]
        name = columns.time or next(filter(None, (_find(x, header) for x in _CLOCKS)), None)
        if name is None:
            self._clock_news = ["No gaps in time were looked for; --time names a column of times"]
            return np.zeros_like(follows)
        intervals = np.diff(self._seconds(self._column(name)), append=np.nan)
        usual = np.median(intervals[follows]) if follows.any() else 1.0
        if (
            np.isnan(usual)
            and (known := follows & np.isfinite(intervals)).sum() > follows.sum() / 2
        ):
            usual = np.median(intervals[known])
        if not usual > 0:
            problem = f"{name} must hold numbers or ISO 8601 times that rise from row to row"
            if columns.time or usual < 0:
                raise UserError(f"in {self._path}, {problem}")
            self._clock_news = [f"No gaps in time were looked for: {problem}"]
            return np.zeros_like(follows)
        gaps = follows & ~((intervals > 0) & (intervals < _GAP * usual))
        first = f", the first after {self.place(int(np.argmax(gaps)))}" if gaps.any() else ""
        self._clock_news = [f"{gaps.sum()} gap(s) in {name}, whose usual step is {usual:g}{first}"]
        return gaps

    def findings(self) -> list[str]:
        if not self._bad:
            return self._clock_news
        cut = f"{len(self._bad)} bad row(s) were cut out, the first at {self.place(min(self._bad))}"
        return [*self._clock_news, cut]

    def _name(self, name: str) -> str | None:
        return _find(name, self._header)

    def _column(self, name: str) -> pd.Series:
        if (found := self._name(name)) is None:
            raise missing_column(self._path, name, self._header)
        return self._cells[found]

    def _numeric(self, cells: pd.Series) -> np.ndarray:
        if cells.dtype.kind in "biuf":
            return cells.to_numpy(float, na_value=np.nan)
        return as_numbers(cells.astype(str).str.lower().replace(_TRUTHS), self._mark)

    def _seconds(self, cells: pd.Series) -> np.ndarray:
        if cells.dtype.kind == "m":
            return cells.dt.total_seconds().to_numpy()
        if cells.dtype.kind != "M" and np.isfinite(numbers := self._numeric(cells)).any():
            return numbers
        with warnings.catch_warnings(action="ignore"):
            times = pd.to_datetime(cells, errors="coerce", format="ISO8601", utc=True)
        return (times - times.min()).dt.total_seconds().to_numpy()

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
    table = table.reset_index(drop=not any(table.index.names)).rename(columns=str)
    return table.set_axis(np.arange(1, len(table) + 1))
