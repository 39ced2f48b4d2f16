"""Learning curves of many runs in one figure."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from meta_mb.core import UserError
from meta_mb.core.errors import suggest
from meta_mb.core.settings import Section, setting
from meta_mb.runs.curves import STATISTICS, Curve, combined, run_curve
from meta_mb.runs.files import PathLike, check_output
from meta_mb.runs.groups import Run, differing, find_runs, grouped, setting_named
from meta_mb.runs.plots import PLOT_FORMATS, Panel, draw_curves
from meta_mb.runs.progress import column_for, read_table

_SHORT_NAMES = {"steps": "n_timesteps", "time": "Time"}
_MOST_PANELS = 48
_NOTABLE_CUT = 0.8  # of the longest run


@dataclass(frozen=True)
class _Options(Section):
    statistic: Literal["mean", "iqm"] = setting("mean", "over the runs of a group")
    smooth: int = setting(1, "rows in a moving average", least=1)


def plot(
    runs: PathLike | Iterable[PathLike],
    x: str = "n_timesteps",
    y: str | Sequence[str] = "AverageReturn",
    out: PathLike = "plot.png",
    *,
    group_by: str | Sequence[str] | None = None,
    split_by: str | Sequence[str] | None = None,
    statistic: str = "mean",
    smooth: int = 1,
    log_x: bool = False,
    title: str = "",
) -> Path:
    """Draw columns of some runs' logs, with a line and a 95% interval for each group of runs.

    Args:
        runs: Run folders, `progress.csv` files, or folders with runs below them.
        x: A column, or `steps` or `time`.
        y: Columns, which each get a panel.
        out: A `.png`, `.svg` or `.pdf` file.
        group_by: Settings whose values name a group; `run` gives each run its own line, and
            `folder` joins those in one folder. By default,
            runs that differ only in seed or length form a group.
        split_by: Settings whose values each get a panel; by default `env`. `none` splits nothing.
        statistic: `mean`, or `iqm` for the interquartile mean.
        smooth: Rows in each run's centred moving average.
        log_x: Give x a logarithmic axis.
    """
    options = _Options().merged({"statistic": statistic, "smooth": smooth})
    found, x, columns = find_runs(runs), _SHORT_NAMES.get(x, x), _listed(y) or ["AverageReturn"]
    by = None if group_by is None else [setting_named(found, name) for name in _listed(group_by)]
    if split_by is None:
        split_by = ["env"] if "env" in differing(found) and "env" not in (by or ()) else []
    parts = (
        {"": found} if _listed(split_by) in ([], ["none"]) else grouped(found, _listed(split_by))
    )
    if len(parts) * len(columns) > _MOST_PANELS:
        raise UserError(f"that would be more than {_MOST_PANELS} panels; plot fewer runs at once")
    curves = _read_curves(found, x, columns, options.smooth)
    check_output(Path(out), PLOT_FORMATS)
    panels = []
    for column in columns:
        for heading, part in parts.items():
            lines: dict[str, Curve] = {}
            for label, group in grouped(part, by).items():
                lines |= _lines(label, group, curves[column], x, options.statistic)
            panels.append(Panel(column, lines, heading))
    draw_curves(Path(out), x, panels, title, min(len(parts), 3), log_x)
    return Path(out)


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _read_curves(
    runs: Sequence[Run], x: str, columns: Sequence[str], window: int
) -> dict[str, dict[str, Curve]]:
    """By column and run. A run that has nothing to draw is left out with a warning."""
    curves: dict[str, dict[str, Curve]] = {column: {} for column in columns}
    lacks: dict[str, list[str]] = {column: [] for column in columns}
    for run in runs:
        table = read_table(run.log) if run.log.exists() else None
        for column in curves:
            if not table:
                lacks[column].append(f"{run.name} has no rows yet")
                continue
            sources = {name: column_for(name, table.names) for name in (x, column)}
            if missing := [name for name, source in sources.items() if source is None]:
                hint = suggest(missing[0], table.names) or f" It has {', '.join(table.names)}."
                lacks[column].append(f"{run.name} has no column {missing[0]}.{hint}")
                continue
            curve = run_curve(table[sources[x] or x], table[sources[column] or column], window)
            if len(curve.x):
                curves[column][run.name] = curve
            else:
                lacks[column].append(f"{run.name} has no value of {column} yet")
    for column, reasons in lacks.items():
        if not curves[column]:
            raise UserError(reasons[0])
        if reasons:
            warnings.warn(f"{len(reasons)} run(s) left out: {reasons[0]}", stacklevel=1)
    return curves


def _lines(
    label: str, group: Sequence[Run], curves: dict[str, Curve], x: str, statistic: str
) -> dict[str, Curve]:
    """A group's line; or each run's own, if they share no range of x."""
    own = {run.name: curves[run.name] for run in group if run.name in curves}
    if len(own) < 2:
        return dict.fromkeys([label], *own.values()) if own else {}
    line = combined(list(own.values()), STATISTICS[statistic])
    if not len(line.x):
        warnings.warn(f"the runs of {label} share no {x}, so each has its own line", stacklevel=1)
        return own
    ends = {name: curve.x.max() for name, curve in own.items()}
    if line.x[-1] < _NOTABLE_CUT * max(ends.values()):
        warnings.warn(
            f"the line of {label} ends at {x} {line.x[-1]:g}, with its shortest run, "
            f"{min(ends, key=ends.__getitem__)}",
            stacklevel=1,
        )
    return {label: line}
