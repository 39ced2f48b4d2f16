"""`progress.csv`: one row of numbers for each iteration."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from meta_mb.runs.files import PathLike
from meta_mb.runs.tables import Table

Row = Mapping[str, float]
FIRST_COLUMNS = ("Itr", "n_timesteps", "Time", "ItrTime", "AverageReturn")

# What meta-mb of 2019, ProMP, garage and Stable-Baselines3 call our columns, as patterns. Of
# those that match, the first pattern's counts, and of its columns the last in order.
_OTHER_NAMES = {
    "Itr": ("Evaluation/Iteration", "Average/Iteration", "time/iterations"),
    "n_timesteps": ("TotalEnvSteps", "time/total[_ ]timesteps"),
    "Time": ("time/time_elapsed",),
    "AverageReturn": (
        "(Data-)?EnvTrajs-AverageReturn",
        "train-AverageReturn",
        r"Step_\d+-AverageReturn",
        "Average/TrainAverageReturn",
        "(Evaluation|Average)/AverageReturn",
        "rollout/ep_rew_mean",
    ),
    "EvalReturn": ("eval/mean_reward", "MetaTest/Average/AverageReturn"),
}
_HEADER_NAMES = frozenset((*FIRST_COLUMNS, "TotalEnvSteps", "time/total_timesteps"))


def read_table(path: PathLike) -> Table:
    """A `progress.csv`, or a run folder's."""
    path = Path(path)
    return Table(path / "progress.csv" if path.is_dir() else path, _HEADER_NAMES)


def read_progress(path: PathLike) -> list[dict[str, float]]:
    """The rows of a `progress.csv` or of a run folder's, with NaN for an empty cell."""
    table = read_table(path)
    columns = [table[name].tolist() for name in table.names]
    return [dict(zip(table.names, row, strict=True)) for row in zip(*columns, strict=True)]


def column_for(name: str, names: Sequence[str]) -> str | None:
    """Which of a log's columns holds what we call `name`."""
    for pattern in (re.escape(name), *_OTHER_NAMES.get(name, ())):
        if found := [x for x in names if re.fullmatch(pattern, x)]:
            return max(found, key=lambda x: (len(x), x))
    return None
