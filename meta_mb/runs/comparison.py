"""Learning curves of many runs in one figure."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from meta_mb.core import UserError
from meta_mb.core.errors import missing_column
from meta_mb.core.settings import Section, setting
from meta_mb.runs.aggregates import STATISTICS
from meta_mb.runs.curves import Curve, combined, run_curve
from meta_mb.runs.evaluations import (
    ADAPT_STEPS,
    RETURN,
    REWARD,
    STEP,
    TASK,
    training_ranges,
    with_evaluations,
)
from meta_mb.runs.files import PathLike, check_output, write_csv
from meta_mb.runs.groups import differing, grouped, relabelled, setting_named, split
from meta_mb.runs.plots import PLOT_FORMATS, Panel, Style, draw_curves
from meta_mb.runs.results import Run, check_is_no_input, note_left_out, read_runs

_SHORT_NAMES = {"steps": "n_timesteps", "time": "Time"}
_MOST_PANELS = 48
_NOTABLE_CUT = 0.8  # of the longest run


@dataclass(frozen=True)
class _Options(Section):
    statistic: Literal["mean", "iqm"] = setting("mean", "over the runs of a group")
    smooth: int = setting(1, "rows in a moving average", least=1)


_DEFAULTS = _Options()


def plot(
    runs: PathLike | Iterable[PathLike],
    x: str | None = None,
    y: str | Sequence[str] = (),
    out: PathLike = "plot.png",
    *,
    evaluation: str | None = None,
    group_by: str | Sequence[str] | None = None,
    split_by: str | Sequence[str] | None = None,
    statistic: str = "mean",
    smooth: int = 1,
    labels: Mapping[str, str] | None = None,
    title: str = "",
    xlabel: str | None = None,
    ylabel: str | None = None,
    xlim: Sequence[float] = (),
    ylim: Sequence[float] = (),
    log_x: bool = False,
    log_y: bool = False,
    size: Sequence[float] = (),
    font_size: float = 10,
    ax: Any = None,
    csv: PathLike | None = None,
) -> Any:
    """Draw columns of some runs' logs, with a line and a 95% interval for each group of runs.

    Returns the path of the figure, or `ax` if that is given.

    Args:
        runs: Run folders, logs of ours or of another library's, or folders with such below them.
        x: A column, or `steps` or `time`; by default `steps`.
        y: Columns, which each get a panel; by default `AverageReturn`.
        out: A `.png`, `.svg` or `.pdf` file.
        evaluation: Draw what `evaluate_runs` has stored under this name: `mean_return` or
            `success_rate` against `adapt_steps`, or the return against `task` or `task.NAME`.
            After a change of task, also the `reward` against `step`.
        group_by: Settings whose values name a group; `run` gives each run its own line, and
            `folder` joins those in one folder. By default, a group is the seeds of one
            experiment. No group mixes tasks or lengths of training.
        split_by: Settings whose values each get a panel; by default `env`. `none` splits nothing.
        statistic: `mean`, or `iqm` for the interquartile mean.
        smooth: Rows in each run's centred moving average.
        labels: New names for lines and panels, by their old ones. These come first.
        log_x, log_y: Give that a logarithmic axis.
        size: The figure's width and height in inches.
        font_size: In points.
        ax: Matplotlib axes to draw into, one for each panel. No figure is then written.
        csv: A file for the curves as they are drawn.
    """
    options = _Options().merged({"statistic": statistic, "smooth": smooth})
    looks: dict[str, Any] = {"title": title, "xlabel": xlabel, "ylabel": ylabel, "size": size}
    looks |= {"xlim": xlim, "ylim": ylim, "log_x": log_x, "log_y": log_y, "font_size": font_size}
    style = Style().merged({name: x for name, x in looks.items() if x is not None})
    x = _SHORT_NAMES.get(x, x) if x else ADAPT_STEPS if evaluation else "n_timesteps"
    columns = listed(y) or ["AverageReturn" if not evaluation else REWARD if x == STEP else RETURN]
    by = None if group_by is None else listed(group_by)
    found = read_runs(runs, [x, *columns], folders_are_groups="folder" in (by or ()))
    if evaluation:
        found = with_evaluations(
            found, evaluation, x if x.partition(".")[0] in (TASK, STEP) else None
        )
    panels, width = curve_panels(found, x, columns, by, split_by, options)
    panels = _relabelled(panels, labels or {})
    if csv is not None:
        check_output(Path(csv), (".csv",))
        check_is_no_input(Path(csv), [run.log for run in found])
    if ax is None:
        check_output(Path(out), PLOT_FORMATS)
    draw_curves(Path(out) if ax is None else _axes(ax, len(panels)), x, panels, style, width)
    if csv is not None:
        write_csv(Path(csv), _curve_rows(x, panels))
    return Path(out) if ax is None else ax


def curve_panels(
    runs: Sequence[Run],
    x: str,
    columns: Sequence[str],
    by: Sequence[str] | None,
    split_by: str | Sequence[str] | None = None,
    options: _Options = _DEFAULTS,
) -> tuple[list[Panel], int]:
    """The panels of `plot`, and how many stand side by side."""
    if split_by is None:
        split_by = ["env"] if "env" in differing(runs) and "env" not in (by or ()) else []
    names = [setting_named(runs, name) for name in listed(split_by) if name != "none"]
    parts = split(runs, names) if names else {"": list(runs)}
    if len(parts) * len(columns) > _MOST_PANELS:
        raise UserError(f"that would be more than {_MOST_PANELS} panels; plot fewer runs at once")
    by = by and [setting_named(runs, name) for name in by]
    panels = []
    for column in columns:
        curves = _run_curves(runs, x, column, options.smooth)
        for heading, part in parts.items():
            lines: dict[str, Curve] = {}
            for label, group in grouped(part, by).items():
                lines |= _lines(label, group, curves, x, options.statistic)
            shaded = training_ranges(part, x) if x.startswith(f"{TASK}.") else []
            panels.append(Panel(column, lines, heading, shaded=shaded))
    return panels, min(len(parts), 3)


def listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _run_curves(runs: Sequence[Run], x: str, y: str, window: int) -> dict[Path, Curve]:
    """By log. A run that has nothing to draw is left out with a warning."""
    curves, reasons = {}, []
    for run in runs:
        table, header = run.progress, run.progress.attrs.get("header")
        if header and (missing := [name for name in (x, y) if name not in table]):
            reasons.append(str(missing_column(run.name, missing[0], header)))
        elif table.empty:
            reasons.append(f"{run.name} has no rows yet")
        elif len((curve := run_curve(table[x].to_numpy(), table[y].to_numpy(), window)).x):
            curves[run.log] = curve
        else:
            reasons.append(f"{run.name} has no value of {y} yet")
    note_left_out(reasons, bool(curves))
    return curves


def _lines(
    label: str, group: Sequence[Run], curves: dict[Path, Curve], x: str, statistic: str
) -> dict[str, Curve]:
    """A group's line; or each run's own, if they share no range of x."""
    own = {run.name: curves[run.log] for run in group if run.log in curves}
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


def _relabelled(panels: Sequence[Panel], labels: Mapping[str, str]) -> list[Panel]:
    names = relabelled([x for p in panels for x in (*p.lines, p.heading) if x], labels)
    renamed = []
    for panel in panels:
        lines = {new: panel.lines[old] for old, new in names.items() if old in panel.lines}
        if len(lines) < len(panel.lines):
            raise UserError("the labels give two lines of one panel the same name")
        heading = names.get(panel.heading, "")
        verbatim = [names[old] for old in labels]
        renamed.append(panel._replace(lines=lines, heading=heading, verbatim=verbatim))
    return renamed


def _axes(given: Any, count: int) -> list[Any]:
    axes = [*np.ravel(given)]
    if not all(hasattr(x, "fill_between") for x in axes):
        raise UserError("ax must be Matplotlib axes, as `plt.subplots()` gives beside the figure")
    if len(axes) != count:
        raise UserError(
            f"there are {count} panel(s), one for each y and environment, but {len(axes)} axes; "
            'pass as many, or split_by="none"'
        )
    return axes


def _curve_rows(x: str, panels: Sequence[Panel]) -> Iterator[Sequence[Any]]:
    yield "panel", "label", "runs", x, "column", "value", "low", "high"
    for panel in panels:
        for label, curve in panel.lines.items():
            edges = [[""] * len(curve.x)] * 2 if curve.band is None else curve.band.tolist()
            for place, *values in zip(curve.x.tolist(), curve.y.tolist(), *edges, strict=True):
                yield panel.heading, label, curve.runs, place, panel.label, *values
