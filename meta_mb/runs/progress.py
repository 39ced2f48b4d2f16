"""`progress.csv`: one row of numbers for each iteration. pandas loads when one is read."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from meta_mb.runs.files import PathLike

if TYPE_CHECKING:
    from pandas import DataFrame

Row = Mapping[str, float]
FIRST_COLUMNS = ("Itr", "n_timesteps", "Time", "ItrTime", "AverageReturn")

# What the libraries in docs/studies.md call our columns, as patterns. Of
# those that match, the first pattern's counts, and of its columns the last in order.
_OTHER_NAMES = {
    "Itr": ("Evaluation/Iteration", "Average/Iteration", "time/iterations", "Epoch"),
    "n_timesteps": ("TotalEnvSteps", "time/total[_ ]timesteps", "TotalEnvInteracts"),
    "Time": ("time/time_elapsed",),
    "AverageReturn": (
        "(Data-)?EnvTrajs-AverageReturn",
        "train-AverageReturn",
        r"Step_\d+-AverageReturn",
        "Average/TrainAverageReturn",
        "(Evaluation|Average)/AverageReturn",
        "rollout/ep_rew_mean",
        "AverageEpRet",
    ),
    "EvalReturn": ("eval/mean_reward", "Evaluator/Average/AverageReturn", "AverageTestEpRet"),
}
_HEADER_NAMES = (*FIRST_COLUMNS, "TotalEnvSteps", "time/total_timesteps", "TotalEnvInteracts")


def read_progress(path: PathLike) -> list[dict[str, float]]:
    """The rows of a `progress.csv` or of a run folder's, with NaN for an empty cell."""
    from meta_mb.runs.tables import read_table

    log = Path(path, "progress.csv") if Path(path).is_dir() else Path(path)
    table = read_table(log, _HEADER_NAMES, select=list)
    return [dict(zip(table.columns, row, strict=True)) for row in table.to_numpy().tolist()]


def read_log(path: Path, columns: Sequence[str] | None = None) -> "DataFrame":
    """These columns of any library's log, where it has them; or all, with our names added."""
    from meta_mb.runs.tables import read_table

    names = columns or [*FIRST_COLUMNS, "EvalReturn"]
    select = (lambda header: [_column_for(x, header) for x in names]) if columns else None
    table = read_table(path, _HEADER_NAMES, select)
    for name in names:
        source = _column_for(name, table.columns.tolist())
        if source and re.fullmatch(spellings(name), source, re.IGNORECASE) and not columns:
            table = table.rename(columns={source: name})
        elif source:
            table[name] = table[source]
    return table


def spellings(name: str) -> str:
    """A pattern for the name, with or without spaces and underscores."""
    return "[ _]*".join(["", *map(re.escape, name.replace("_", "")), ""])


def _column_for(name: str, names: Sequence[str]) -> str | None:
    """Which of a log's columns holds what we call `name`. An exact spelling breaks a tie."""
    for pattern in (spellings(name), *_OTHER_NAMES.get(name, ())):
        if found := [x for x in names if re.fullmatch(pattern, x, re.IGNORECASE)]:
            return max(found, key=lambda x: (x == name, len(x), x))
    return None
