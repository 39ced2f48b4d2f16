"""Learning curves."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from meta_mb.core import UserError
from meta_mb.core.errors import suggest
from meta_mb.runs.files import PathLike, check_output, replacing
from meta_mb.runs.progress import Row, read_progress

Curves = Mapping[str, tuple[Sequence[Row], str]]
"""By label: the rows of a run, and the column to draw."""

_FORMATS = (".png", ".svg", ".pdf")
_AXIS_LABELS = {"n_timesteps": "real steps", "Time": "seconds", "Itr": "iteration"}


def plot(
    runs: PathLike | Sequence[PathLike],
    x: str = "n_timesteps",
    y: str | Sequence[str] = "AverageReturn",
    out: PathLike = "plot.png",
) -> Path:
    """Draw columns of some runs' logs, with a panel for each `y` and a line for each run."""
    runs = [runs] if isinstance(runs, str | os.PathLike) else runs
    columns = [y] if isinstance(y, str) else y
    tables = {os.fspath(run): read_progress(run) for run in runs}
    for run, rows in tables.items():
        if not rows:
            raise UserError(f"{run} has no rows yet")
        for column in (x, *columns):
            if column not in rows[0]:
                raise UserError(
                    f"{run} has no column {column}.{suggest(column, rows[0])} "
                    f"It has {', '.join(rows[0])}."
                )
    check_output(Path(out), _FORMATS)
    panels = {name: {run: (rows, name) for run, rows in tables.items()} for name in columns}
    draw_curves(Path(out), x, panels)
    return Path(out)


def draw_curves(path: Path, x: str, panels: Mapping[str, Curves], title: str = "") -> None:
    """Draw panels of curves, one above the other, into a file."""
    # Imported here, as it takes half a second. A bare Figure needs no display.
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(7, 1 + 3 * len(panels)), layout="constrained")
        grid = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
        for axes, (label, curves) in zip(grid, panels.items(), strict=True):
            for rows, column in curves.values():
                kept = [row for row in rows if not math.isnan(row.get(column, math.nan))]
                xs, ys = [row[x] for row in kept], [row[column] for row in kept]
                axes.plot(xs, ys, marker="." if len(kept) < 30 else "")
            axes.set_ylabel(label)
            axes.grid(alpha=0.3)
        grid[0].legend(grid[0].lines, list(next(iter(panels.values()))), fontsize="small")
        grid[0].set_title(title)
        grid[-1].set_xlabel(_AXIS_LABELS.get(x, x))
        with replacing(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=110)
