"""Drawing: learning curves, adaptation, and a model's predictions."""

import contextlib
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from meta_mb.core import UserError
from meta_mb.core.settings import Section, setting
from meta_mb.runs.curves import Curve
from meta_mb.runs.files import replacing

PLOT_FORMATS = (".png", ".svg", ".pdf")
_COLOURS = 10  # in Matplotlib's cycle; later lines repeat them with other dashes
_MOST_OBSERVATIONS, _MOST_LABELS, _LONGEST_LABEL = 47, 12, 70
_AXIS_LABELS = {"n_timesteps": "real steps", "Time": "seconds", "Itr": "iteration"}
_AXIS_LABELS |= {"adapt_steps": "steps of adaptation", "mean_return": "return"}
_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.grid": True,
    "grid.alpha": 0.3,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
}


class Panel(NamedTuple):
    """The label of a y axis, its lines by label, and a heading.

    Attributes:
        verbatim: Labels that are shown whole, and without their number of runs.
        shaded: Ranges of x.
        x: The label of its own x axis.
        dashed: Labels of lines that are dashed, each with that of the line whose colour it has.
    """

    label: str
    lines: Mapping[str, Curve]
    heading: str = ""
    verbatim: Collection[str] = ()
    shaded: Sequence[tuple[float, float]] = ()
    x: str = ""
    dashed: Mapping[str, str] = {}


@dataclass(frozen=True)
class Style(Section):
    """How curves are drawn. What is left empty follows from them."""

    title: str = setting("", "above all panels")
    xlabel: str | None = setting(None, "of the x axis")
    ylabel: str | None = setting(None, "of the y axis")
    xlim: tuple[float, ...] = setting((), "the ends of the x axis")
    ylim: tuple[float, ...] = setting((), "the ends of the y axis")
    size: tuple[float, ...] = setting((), "width and height in inches", least=0.5, most=50)
    font_size: float = setting(10.0, "in points", least=1, most=100)
    log_x: bool = setting(False, "a logarithmic x axis")
    log_y: bool = setting(False, "a logarithmic y axis")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("xlim", "ylim", "size"):
            if len(getattr(self, name)) not in (0, 2):
                raise UserError(f"{name} takes two numbers")
        for name, limits, is_log in (("x", self.xlim, self.log_x), ("y", self.ylim, self.log_y)):
            if limits and (limits[0] == limits[1] or (is_log and min(limits) <= 0)):
                raise UserError(f"{name}lim must be two different numbers, above 0 on a log axis")


_PLAIN = Style()


def draw_curves(
    target: Path | Sequence[Any],
    x: str,
    panels: Sequence[Panel],
    style: Style = _PLAIN,
    columns: int = 1,
) -> None:
    """Draw panels of curves into a file, or into Matplotlib axes. A label has one colour in all."""
    numbers: dict[str, int] = {}
    with _panels(target, len(panels), columns, 4.6, style) as grid:
        taken = max(len(axes.lines) for axes in grid)  # colours that the user's own lines have
        for axes, panel in zip(grid, panels, strict=True):
            first = len(axes.lines)  # the user's own come before ours
            for label, curve in panel.lines.items():
                number = numbers.setdefault(panel.dashed.get(label, label), len(numbers))
                _draw_line(axes, curve, taken + number + _COLOURS * (label in panel.dashed))
            _draw_legend(axes, panel, first)
            for edges in panel.shaded:
                axes.axvspan(*edges, facecolor=(0, 0, 0, 0.1), edgecolor="0.6", zorder=0)
            ylabel = _AXIS_LABELS.get(panel.label, panel.label)
            axes.set_ylabel(ylabel if style.ylabel is None else style.ylabel, parse_math=False)
            if heading := _shortened(panel.heading):
                axes.set_title(heading, parse_math=False)
            _scale_axes(axes, x, panel, style)
        for axes in grid[-columns:] if isinstance(target, Path) else grid:
            xlabel = _AXIS_LABELS.get(x, x) if style.xlabel is None else style.xlabel
            axes.set_xlabel(xlabel, parse_math=False)
        for axes, panel in zip(grid, panels, strict=True):
            if panel.x:
                axes.set_xlabel(_shortened(panel.x), parse_math=False)
        if style.title:
            is_alone = len(grid) == 1 and not panels[0].heading
            (grid[0].set_title if is_alone else grid[0].figure.suptitle)(
                style.title, parse_math=False
            )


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
    path: Path,
    real: np.ndarray,
    members: np.ndarray,
    errors: Mapping[str, Sequence[float]],
    names: Sequence[str],
    log_y: bool = False,
) -> None:
    """Draw errors by horizon, and each observation's `[member, time]` predictions after step 0."""
    count = min(real.shape[-1], _MOST_OBSERVATIONS)
    with _panels(path, 1 + count, columns=min(4, 1 + count)) as [first, *rest]:
        for name, values in errors.items():
            first.plot(range(1, len(values) + 1), values, label=name.replace("_", " "))
        first.set(xlabel="steps ahead", title="error by horizon, in standard deviations")
        first.legend(fontsize="small")
        if log_y:
            _make_logarithmic(first, "y")
        for number, axes in enumerate(rest):
            starts = np.full((len(members), 1), real[0, number])
            lines = np.hstack([starts, members[..., number]])
            band = axes.fill_between(range(len(real)), lines.min(0), lines.max(0), alpha=0.3)
            drawn = [band, *axes.plot(lines.mean(0)), *axes.plot(real[:, number], "k--")]
            axes.set(xlabel="steps ahead", title=_shortened(names[number]))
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
    colour, dashes = f"C{number % _COLOURS}", ("-", "--", ":")[number // _COLOURS % 3]
    axes.plot(curve.x, curve.y, dashes, color=colour, marker="." * (len(curve.x) <= 3))
    if curve.band is not None:
        axes.fill_between(curve.x, *curve.band, color=colour, alpha=0.2, linewidth=0)


def _draw_legend(axes: Any, panel: Panel, first: int) -> None:
    """Of the user's own labelled lines, if the axes are theirs, and of ours from the `first` on."""
    handles, own = axes.get_legend_handles_labels()
    labels = [
        x if x in panel.verbatim else _shortened(x) + f" ({curve.runs} runs)" * (curve.runs > 1)
        for x, curve in panel.lines.items()
    ]
    for line, label in zip(axes.lines[first:], labels, strict=True):
        line.set_label(label)
    shown = labels[:_MOST_LABELS]
    heading = f"the first {len(shown)} of {len(labels)}" if shown != labels else None
    if shown:
        place = "lower right" if heading else "best"  # the search is slow among many lines
        options = {"fontsize": "small", "title": heading, "loc": place, "framealpha": 0.6}
        legend = axes.legend([*handles, *axes.lines[first:][: len(shown)]], own + shown, **options)
        for text in legend.get_texts()[len(own) :]:
            text.set_parse_math(False)


def _scale_axes(axes: Any, x: str, panel: Panel, style: Style) -> None:
    if style.log_y:
        if hidden := [label for label, curve in panel.lines.items() if (curve.y <= 0).any()]:
            message = f"{hidden[0]} has values of 0 or less, which a logarithmic axis cannot show"
            warnings.warn(message, stacklevel=1)
        _make_logarithmic(axes, "y")
    if style.log_x:
        _make_logarithmic(axes, "x")
    elif x == "adapt_steps":
        axes.locator_params(axis="x", integer=True)
    if x == "n_timesteps":
        axes.xaxis.set_major_formatter(lambda steps, _: _in_thousands(steps))
    axes.set(**{name: limits for name in ("xlim", "ylim") if (limits := getattr(style, name))})


def _make_logarithmic(axes: Any, name: str) -> None:
    """With plain numbers at the ticks, since no text here is read as mathematics."""
    from matplotlib.ticker import LogFormatter

    class Plain(LogFormatter):
        def __call__(self, x: float, pos: int | None = None) -> str:
            return super().__call__(x, pos) and f"{x:g}"

    axes.set(**{f"{name}scale": "log"})
    axis = getattr(axes, f"{name}axis")
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(Plain(minor_thresholds=(1, 0.4)))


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
def _panels(
    target: Path | Sequence[Any],
    count: int,
    columns: int = 1,
    width: float = 3.4,
    style: Style = _PLAIN,
) -> Iterator[Any]:
    """The given axes, or new ones that are saved as the block ends. A column shares its x axis."""
    # Imported here, as it takes half a second. A bare Figure needs no display.
    import matplotlib
    from matplotlib.figure import Figure

    if not isinstance(target, Path):
        yield target
        return
    with matplotlib.rc_context(_STYLE | {"font.size": style.font_size}):
        rows = -(-count // columns)
        size = (7, 1 + 3 * rows) if columns == 1 else (width * columns, 0.3 + 0.74 * width * rows)
        given: Any = style.size
        figure = Figure(figsize=given or size, layout="constrained")
        grid = figure.subplots(rows, columns, sharex=columns == 1, squeeze=False).ravel()
        for spare in grid[count:]:
            spare.remove()
        yield grid[:count]
        with replacing(target) as file:
            figure.savefig(file, format=target.suffix[1:].lower(), dpi=300 if given else 110)
