"""Drawing: learning curves, adaptation, and a model's predictions."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from meta_mb.runs.curves import Curve
from meta_mb.runs.files import replacing

PLOT_FORMATS = (".png", ".svg", ".pdf")
_MOST_OBSERVATIONS, _MOST_LABELS, _LONGEST_LABEL = 47, 12, 70
_AXIS_LABELS = {"n_timesteps": "real steps", "Time": "seconds", "Itr": "iteration"}
_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.grid": True,
    "grid.alpha": 0.3,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
}


class Panel(NamedTuple):
    """The label of a y axis, its lines by label, and a heading."""

    label: str
    lines: Mapping[str, Curve]
    heading: str = ""


def draw_curves(
    path: Path,
    x: str,
    panels: Sequence[Panel],
    title: str = "",
    columns: int = 1,
    log_x: bool = False,
) -> None:
    """Draw panels of curves into a file. A label has the same colour in all."""
    numbers: dict[str, int] = {}
    with _panels(path, len(panels), columns, width=4.6) as grid:
        for axes, panel in zip(grid, panels, strict=True):
            for label, curve in panel.lines.items():
                _draw_line(axes, curve, numbers.setdefault(label, len(numbers)))
            labels = [
                _shortened(label) + f" ({curve.runs} runs)" * (curve.runs > 1)
                for label, curve in panel.lines.items()
            ][:_MOST_LABELS]
            more = len(panel.lines) - len(labels)
            heading = f"the first {len(labels)} of {len(panel.lines)}" if more else None
            if labels:
                place = "lower right" if more else "best"  # the search is slow among many lines
                lines = axes.lines[: len(labels)]
                axes.legend(
                    lines, labels, fontsize="small", title=heading, loc=place, framealpha=0.6
                )
            axes.set(ylabel=panel.label, title=_shortened(panel.heading))
            if log_x:
                axes.set_xscale("log")
            elif x == "n_timesteps":
                axes.xaxis.set_major_formatter(lambda steps, _: _in_thousands(steps))
        for axes in grid[-columns:]:
            axes.set_xlabel(_AXIS_LABELS.get(x, x))
        if title:
            grid[0].figure.suptitle(title)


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
        first.set(xlabel="steps ahead", title="error by horizon, in standard deviations")
        first.legend(fontsize="small")
        for number, axes in enumerate(rest):
            starts = np.full((len(members), 1), real[0, number])
            lines = np.hstack([starts, members[..., number]])
            band = axes.fill_between(range(len(real)), lines.min(0), lines.max(0), alpha=0.3)
            drawn = [band, *axes.plot(lines.mean(0)), *axes.plot(real[:, number], "k--")]
            axes.set(xlabel="steps ahead", title=f"observation {number}")
        rest[-1].legend(drawn, ["members' range", "their mean", "real"], fontsize="small")


def draw_frames(path: Path, real: np.ndarray, imagined: np.ndarray, seen: int) -> None:
    """Draw `[episode, time]` images over those imagined for all but the first `seen`."""
    times = np.unique(np.linspace(seen, real.shape[1] - 1, 9).round().astype(int))
    columns = 1 + len(times)
    with _panels(path, 2 * len(real) * columns, columns, width=1.4) as panels:
        for (row, column), axes in np.ndenumerate(panels.reshape(-1, columns)):
            (episode, is_imagined), time = divmod(row, 2), [seen - 1, *times][column]
            axes.set(
                xticks=[], yticks=[], ylabel="" if column else ("real", "imagined")[is_imagined]
            )
            axes.set_frame_on(False)
            if not row:
                axes.set_title(f"{time - seen + 1} ahead" if column else "last seen", size="small")
            if column or not is_imagined:
                image = imagined[episode, time - seen] if is_imagined else real[episode, time]
                axes.imshow(
                    image if image.shape[-1] == 3 else image[..., -1], "gray", vmin=0, vmax=255
                )


def _draw_line(axes: Any, curve: Curve, number: int) -> None:
    colour, dashes = f"C{number % 10}", ("-", "--", ":")[number // 10 % 3]
    axes.plot(curve.x, curve.y, dashes, color=colour, marker="." * (len(curve.x) <= 3))
    if curve.band is not None:
        axes.fill_between(curve.x, *curve.band, color=colour, alpha=0.2, linewidth=0)


def _in_thousands(steps: float) -> str:
    return (
        f"{steps / 1e6:g}M"
        if steps >= 1e6
        else f"{steps / 1e3:g}k"
        if steps >= 1e3
        else f"{steps:g}"
    )


def _shortened(label: str) -> str:
    half = _LONGEST_LABEL // 2
    return label if len(label) <= _LONGEST_LABEL else f"{label[:half]}…{label[-half:]}"


@contextlib.contextmanager
def _panels(path: Path, count: int, columns: int = 1, width: float = 3.4) -> Iterator[Any]:
    """Axes that are saved when the block ends. In one column, they share their x axis."""
    # Imported here, as it takes half a second. A bare Figure needs no display.
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):
        rows = -(-count // columns)
        size = (7, 1 + 3 * rows) if columns == 1 else (width * columns, 0.3 + 0.74 * width * rows)
        figure = Figure(figsize=size, layout="constrained")
        grid = figure.subplots(rows, columns, sharex=columns == 1, squeeze=False).ravel()
        for spare in grid[count:]:
            spare.remove()
        yield grid[:count]
        with replacing(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=110)
