"""Turning the MBBL results into the table and the curves of docs/mbbl.md."""

import csv
import re
import statistics
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator

RESULTS = Path(__file__).parent / "results/mbbl"
CONTROLS = "default-preset"  # the folder in it for runs without their task's preset
_PAGE = Path(__file__).parent.parent / "docs/mbbl.md"

SMALL = ("Pendulum", "InvertedPendulum", "Acrobot", "CartPole", "MountainCar", "Reacher")
LARGE = ("Swimmer", "HalfCheetah", "Hopper", "Walker2d", "Ant", "SlimHumanoid")
METHODS = ("mbmpo", "metrpo", "pets", "rs", "svg", "mb-ars", "mbpo")

# Wang et al. 2019, "Benchmarking Model-Based Reinforcement Learning", at 200k steps. "best" is
# the best method that learns; the paper's planners on the true dynamics are left out.
_PUBLISHED_ROWS = {
    "mbmpo": (171.2, 0, -87.8, 199.3, -30.6, -5.6, 268.5, 3639, 333.2, -1545.9, 705.8, 674.4),
    "metrpo": (
        177.3,
        -126.2,
        -68.1,
        160.1,
        -42.5,
        -13.4,
        336.3,
        2283.7,
        1272.5,
        -1609.3,
        282.2,
        -154.9,
    ),
    "pets": (167.4, -20.5, 12.5, 199.5, -57.9, -12.3, 306.3, 2795.3, 1125, 260.2, 1165.5, 1472.4),
    "rs": (164.4, 0, -4.9, 200, -71.3, -27.1, 92.8, 421, -2491.5, -2060.3, 535.5, -99.2),
    "svg": (141.4, -183.1, -79.7, 82.1, -27.6, -11, 75.2, 336.6, -877.9, -1430.9, 377.9, 1096.8),
    "best": (177.3, 0, 12.5, 200, 52.6, -4.1, 336.3, 4000.7, 2245.3, 312.5, 1852.1, 2055.1),
}
PUBLISHED = {k: dict(zip(SMALL + LARGE, x, strict=True)) for k, x in _PUBLISHED_ROWS.items()}


def read_rows(results: Path, method: str, task: str) -> list[dict[str, str]]:
    path = results / f"{method}-{task}.csv"
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def reaches(score: float, entry: float, task: str, zero: float) -> bool:
    """Whether a score reaches an entry, to one decimal, and is well above doing nothing."""
    least = zero + (PUBLISHED["best"][task] - zero) / 10
    return round(score, 1) >= entry and score > least


def write_page(results: Path) -> None:
    text = _PAGE.read_text()
    for name, tables in [("table", _tables(results)), ("controls", [_controls(results)])]:
        block = "\n\n".join(tables)
        text = re.sub(rf"(?s)(<!-- {name} -->\n).*?(<!-- end -->)", rf"\1{block}\n\2", text)
    _PAGE.write_text(text)
    _draw(results, _PAGE.with_suffix(".png"))


def _number(x: float) -> str:
    return (f"{x + 0.0:.0f}" if abs(x) >= 1000 else f"{x + 0.0:.1f}").replace("-", "−")


def _markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _tables(results: Path) -> list[str]:
    overview, details = [], []
    for task in SMALL + LARGE:
        zero, cells, means = float(read_rows(results, "zero", task)[0]["score"]), [], []
        for method in METHODS:
            if not (rows := read_rows(results, method, task)):
                cells.append("")
                continue
            scores = [float(row["score"]) for row in rows]
            means.append(statistics.mean(scores))
            cells.append(_cell(means[-1], PUBLISHED.get(method, {}).get(task), task, zero))
            last = statistics.mean(float(row["last_average_return"]) for row in rows)
            steps, each = rows[0]["real_steps"], ", ".join(map(_number, scores))
            details.append([task, f"`{method}`", steps, each, _number(last), rows[0]["seconds"]])
        best = _cell(max(means), PUBLISHED["best"][task], task, zero) if means else ""
        overview.append([task, _number(zero), *cells, best])
    counts = [
        f"{sum('**' in x for x in xs)} of {sum('(' in x for x in xs)}"
        for xs in list(zip(*overview, strict=True))[2:]
    ]
    overview.append(["Reached", "", *(x.removesuffix("0 of 0") for x in counts)])
    return [
        _markdown(["Task", "Zero action", *(f"`{x}`" for x in METHODS), "Best learned"], overview),
        "![Training returns against real steps](mbbl.png)",
        _markdown(["Task", "Method", "Real steps", "Scores by seed", "Last", "Seconds"], details),
    ]


def _controls(results: Path) -> str:
    """Scores with a task's preset and with `default`, on the seeds that have both."""
    lines = []
    for task, method in product(SMALL + LARGE, METHODS):
        tuned, default = (
            {row["seed"]: float(row["score"]) for row in read_rows(folder, method, task)}
            for folder in (results, results / CONTROLS)
        )
        if seeds := [seed for seed in tuned if seed in default]:
            line = [task, f"`{method}`", ", ".join(seeds)]
            for scores in ([each[seed] for seed in seeds] for each in (tuned, default)):
                line += [", ".join(map(_number, scores)), _number(statistics.mean(scores))]
            lines.append(line)
    header = ["Task", "Method", "Seeds", "With the preset", "Mean", "With `default`", "Mean"]
    return _markdown(header, lines)


def _cell(score: float, entry: float | None, task: str, zero: float) -> str:
    if entry is None:
        return _number(score)
    mark = "**" * reaches(score, entry, task, zero)
    return f"{mark}{_number(score)}{mark} ({_number(entry)})"


def _draw(results: Path, path: Path) -> None:
    figure, legend = Figure(figsize=(13, 8), layout="constrained"), {}
    for task, axes in zip(SMALL + LARGE, figure.subplots(3, 4).ravel(), strict=True):
        for number, method in enumerate(METHODS):
            for row in read_rows(results, method, task):
                points = np.array([pair.split(":") for pair in row["curve"].split()], float)
                [legend[method]] = axes.plot(*points.T, color=f"C{number}", linewidth=1)
        axes.set(title=task, xscale="log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    figure.supxlabel("real steps")
    figure.supylabel("training return")
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=len(legend))
    figure.savefig(path, dpi=70)
