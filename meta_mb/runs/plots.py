"""Learning curves, and a model's predictions."""

import contextlib
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from meta_mb.core import UserError
from meta_mb.core.errors import suggest
from meta_mb.runs.files import PathLike, check_output, replacing
from meta_mb.runs.progress import Row, read_progress

Curves = Mapping[str, tuple[Sequence[Row], str]]
"""By label: the rows of a run, and the column to draw."""

PLOT_FORMATS = (".png", ".svg", ".pdf")
_MOST_OBSERVATIONS = 47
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
    check_output(Path(out), PLOT_FORMATS)
    panels = {name: {run: (rows, name) for run, rows in tables.items()} for name in columns}
    draw_curves(Path(out), x, panels)
    return Path(out)


def draw_adaptation(path: Path, returns_by_task: Sequence[Sequence[float]]) -> None:
    """Draw each task's return against the steps of adaptation, and their mean."""
    returns = np.array(returns_by_task)
    with _panels(path, 1) as [axes]:
        faint = axes.plot(returns.T, color="grey", alpha=0.35, linewidth=0.8)
        mean = axes.plot(returns.mean(axis=0), marker="o", linewidth=2.5)
        axes.legend([*mean, faint[0]], [f"mean of {len(returns)}", "one task"], fontsize="small")
        axes.set(xlabel="steps of adaptation", ylabel="return")
        axes.locator_params(axis="x", integer=True)


def draw_predictions(
    path: Path, real: np.ndarray, members: np.ndarray, errors: Mapping[str, Sequence[float]]
) -> None:
    """Draw errors by horizon, and each observation's `[member, time]` predictions after step 0."""
    count = min(real.shape[-1], _MOST_OBSERVATIONS)
    with _panels(path, 1 + count, columns=min(4, 1 + count)) as [first, *rest]:
        for name, values in errors.items():
            first.plot(range(1, len(values) + 1), values, label=name.replace("_", " "))
        first.set(xlabel="steps ahead", title="error by horizon, in deviations")
        first.legend(fontsize="small")
        for number, axes in enumerate(rest):
            starts = np.full((len(members), 1), real[0, number])
            lines = np.hstack([starts, members[..., number]])
            band = axes.fill_between(range(len(real)), lines.min(0), lines.max(0), alpha=0.3)
            drawn = [band, *axes.plot(lines.mean(0)), *axes.plot(real[:, number], "k--")]
            axes.set(xlabel="steps ahead", title=f"observation {number}")
        rest[-1].legend(drawn, ["members' range", "their mean", "real"], fontsize="small")


def draw_curves(path: Path, x: str, panels: Mapping[str, Curves], title: str = "") -> None:
    """Draw panels of curves, one above the other, into a file."""
    with _panels(path, len(panels)) as grid:
        for axes, (label, curves) in zip(grid, panels.items(), strict=True):
            for rows, column in curves.values():
                kept = [row for row in rows if not math.isnan(row.get(column, math.nan))]
                xs, ys = [row[x] for row in kept], [row[column] for row in kept]
                axes.plot(xs, ys, marker="." if len(kept) < 30 else "")
            axes.set_ylabel(label)
        grid[0].legend(grid[0].lines, list(next(iter(panels.values()))), fontsize="small")
        grid[0].set_title(title)
        grid[-1].set_xlabel(_AXIS_LABELS.get(x, x))


@contextlib.contextmanager
def _panels(path: Path, count: int, columns: int = 1) -> Iterator[Any]:
    """Axes that are saved when the block ends. In one column, they share their x axis."""
    # Imported here, as it takes half a second. A bare Figure needs no display.
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"text.parse_math": False, "axes.grid": True, "grid.alpha": 0.3}):
        rows = -(-count // columns)
        size = (7, 1 + 3 * rows) if columns == 1 else (3.4 * columns, 0.3 + 2.5 * rows)
        figure = Figure(figsize=size, layout="constrained")
        grid = figure.subplots(rows, columns, sharex=columns == 1, squeeze=False).ravel()
        for spare in grid[count:]:
            spare.remove()
        yield grid[:count]
        with replacing(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=110)
