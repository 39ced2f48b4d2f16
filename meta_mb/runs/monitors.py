"""The files of Stable-Baselines3's `Monitor`: a line of JSON, then a row for each episode."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from meta_mb.core import UserError
from meta_mb.runs.tables import read_table

_COLUMNS = ("r", "l", "t")  # the return, the length, and the seconds since `t_start`


def first_line(path: Path) -> bytes:
    """Enough of a file to tell its format by. One that cannot be read has none."""
    try:
        with path.open("rb") as file:
            return file.readline(10_000)
    except OSError:
        return b""


def start_time(path: Path) -> float | None:
    """When a monitor began. Any other file gives None."""
    found = re.match(rb'#.*"t_start": *(\d+\.?\d*)', first_line(path))
    return float(found[1]) if found else None


def monitors_in(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("*monitor.csv")) if start_time(path) is not None]


def read_monitors(paths: Sequence[Path]) -> pd.DataFrame:
    """The episodes of one run's copies of an environment, in the order in which they ended."""
    starts, tables = [start_time(path) or 0.0 for path in paths], []
    for path, start in zip(paths, starts, strict=True):
        table = read_table(path, _COLUMNS, None)
        if not all(name in table and table[name].dtype == float for name in _COLUMNS):
            raise UserError(f"{path} begins as a monitor file does, but lacks numbers r, l and t")
        tables.append(table.assign(Time=table["t"] + (start - min(starts))))
    table = pd.concat(tables, ignore_index=True)
    if len(paths) > 1:  # one file is in order, even if a resumed run's clock began again
        table = table.sort_values("Time", kind="stable", ignore_index=True)
    table = table.assign(n_timesteps=table["l"].cumsum(), AverageReturn=table["r"])
    table.attrs["header"] = [*table.columns]
    return table
