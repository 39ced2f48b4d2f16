"""The commands that work on many runs: sweeps, tables, plots and reports."""

import argparse
import json
from typing import Any

import meta_mb
from meta_mb.cli.parser import Parser
from meta_mb.core import METHODS, RunError, UserError
from meta_mb.core.settings.schema import unique


def sweep(parser: Parser, arguments: list[str]) -> None:
    """Train a grid of methods, environments, settings and seeds."""
    parser.usage = "%(prog)s [FILE] --method M... --env ID... --seed N... [flags]"
    parser.epilog = "Any other flag of `meta-mb train` applies to all runs."
    file = "YAML or JSON settings for all runs, with lists of values under `grid`"
    parser.add_argument("file", metavar="FILE", nargs="?", help=file)
    parser.add_argument("--config", metavar="FILE", help="the same as FILE")
    for name, metavar in {"method": "M", "env": "ID", "seed": "N"}.items():
        parser.add_argument(f"--{name}", f"--{name}s", metavar=metavar, nargs="+", action="extend")
    parser.add_argument(
        "--grid",
        metavar=("SETTING", "VALUE"),
        nargs="+",
        action="append",
        help="vary a setting, as in --grid policy.hidden-sizes 32,32 64,64; may be repeated",
    )
    parser.add_argument("--preset", metavar="NAME", help="as for train")
    parser.add_argument("--out", metavar="DIR", help="for the run folders (default: runs/sweep)")
    parser.add_argument("--jobs", metavar="N", help="runs at a time (default: one for each core)")
    parser.add_argument("--backend", metavar="local|ray", help="where they run (default: local)")
    parser.add_argument("--ray-address", metavar="HOST:PORT", help="default: start a local Ray")
    parser.add_argument("--quiet", action="store_true", help="print nothing")
    parser.add_trust()
    parser.add_callbacks()
    for _, method in METHODS.loadable():
        parser.add_settings(method.settings(), help=argparse.SUPPRESS)
    flags = parser.parse(arguments)
    if "file" in flags and flags.setdefault("config", flags["file"]) != flags.pop("file"):
        parser.error("give either FILE or --config")
    rows = meta_mb.sweep(_grid(flags), **flags)
    if failed := [row for row in rows if row["status"] == "failed"]:
        raise RunError(
            f"{len(failed)} of {len(rows)} runs failed; the same command tries them again. "
            f"The first was {failed[0]['run']}: {failed[0]['error']}"
        )


def table(parser: Parser, arguments: list[str]) -> None:
    """Compare methods on tasks, with intervals over seeds, as Markdown, CSV or LaTeX."""
    from meta_mb.runs.table_formats import layout_of, markdown  # this loads pandas

    _add_runs(parser, "run folders, folders of them, log files, or CSV files of scores")
    _add_comparing(parser)
    add = parser.add_argument
    add("--column", metavar="COLUMN", help="a logged one (default: the final score)")
    add("--at", metavar="STEP", help="real steps, or steps of adaptation (default: the end)")
    add("--baseline", metavar="METHOD", help="add the probability of improvement over it")
    add("--lower-is-better", action="store_true", help="for that probability")
    add("--normalize", metavar="min-max|none|FILE", help="for the aggregate (default: min-max)")
    add("--no-aggregate", dest="aggregate", action="store_false", help="leave it out")
    add("--methods", "--method", metavar="M", nargs="+", help="only these, in this order")
    add("--envs", "--env", metavar="ID", nargs="+", help="likewise")
    add("--each-seed", action="store_true", help="list the seeds' scores")
    add("--also", metavar="COLUMN", nargs="+", help="add the means of these")
    add("--rows", metavar="methods|tasks|both", help="what a row stands for (default: methods)")
    add("--digits", metavar="N", help="after the decimal point (default: as suits each task)")
    add("--out", metavar="FILE", help=".md, .csv or .tex; the last needs the package booktabs")
    add("--profile", metavar="FILE", help="draw performance profiles, as .png, .svg or .pdf")
    flags = _parsed(parser, arguments)
    layout = layout_of(meta_mb.table(flags.pop("runs"), **flags))
    print(markdown(layout, is_padded=True), layout.caption, sep="\n")
    for name, path in {"Table": flags.get("out"), "Profiles": flags.get("profile")}.items():
        if path:
            print(f"{name}: {path}")


def plot(parser: Parser, arguments: list[str]) -> None:
    """Draw learning curves, with a line and an interval for each group of runs."""
    _add_runs(parser)
    _add_comparing(parser)
    parser.add_argument("--x", metavar="COLUMN", help="or steps, or time (default: steps)")
    parser.add_argument("--y", metavar="COLUMN", nargs="+", help="default: AverageReturn")
    parser.add_argument("--out", metavar="FILE", help=".png, .svg or .pdf (default: plot.png)")
    parser.add_argument(
        "--split-by",
        metavar="SETTING",
        nargs="+",
        help="a panel for each value (default: env), or none",
    )
    parser.add_argument("--smooth", metavar="N", help="rows in a moving average (default: 1)")
    parser.add_argument("--csv", metavar="FILE", help="also save the curves as they are drawn")
    add = parser.add_argument_group("for print").add_argument
    add("--title", metavar="TEXT")
    for axis in "xy":
        add(f"--{axis}label", metavar="TEXT")
        add(f"--{axis}lim", metavar=("FROM", "TO"), nargs=2)
        add(f"--log-{axis}", action="store_true", help=f"give {axis} a logarithmic axis")
    add("--size", metavar=("WIDTH", "HEIGHT"), nargs=2, help="in inches")
    add("--font-size", metavar="POINTS", help="default: 10")
    flags = _parsed(parser, arguments)
    print(f"Plot: {meta_mb.plot(**flags)}")
    if "csv" in flags:
        print(f"Curves: {flags['csv']}")


def report(parser: Parser, arguments: list[str]) -> None:
    """Write one HTML page with scores, curves, settings and videos."""
    _add_runs(parser)
    parser.add_argument("--out", metavar="FILE", help="default: report.html")
    parser.add_argument("--title", metavar="TEXT")
    parser.add_argument("--videos", metavar="N", help="groups that get a video (default: 6)")
    print(f"Report: {meta_mb.report(**parser.parse(arguments))}")


def _add_runs(parser: Parser, kinds: str = "run folders, folders of them, or log files") -> None:
    parser.add_argument("runs", metavar="RUN", nargs="+", help=kinds)
    parser.add_argument(
        "--group-by",
        metavar="SETTING",
        nargs="+",
        help="such as method, or folder; `run` groups nothing (default: seeds of one experiment)",
    )


def _add_comparing(parser: Parser) -> None:
    add = parser.add_argument
    add("--statistic", metavar="mean|iqm", help="iqm is the interquartile mean (default: mean)")
    stored = "take what `meta-mb eval FOLDER` has stored, under its --name if it had one"
    add("--evaluation", metavar="NAME", nargs="?", const="default", help=stored)
    renames = "rename a method or an environment; may be repeated"
    add("--label", dest="labels", metavar=("OLD", "NEW"), nargs=2, action="append", help=renames)


def _parsed(parser: Parser, arguments: list[str]) -> dict[str, Any]:
    flags = parser.parse(arguments)
    return flags | {"labels": unique(flags.get("labels", ()), "--label")}


def _grid(flags: dict[str, Any]) -> dict[str, list[Any]]:
    """Take the lists of values out of the flags."""
    grid: dict[str, Any] = {x: flags.pop(x) for x in ("method", "env", "seed") if x in flags}
    for name, *values in flags.pop("grid", []):
        if "=" in name or not values:
            raise UserError(
                f"--grid {name.partition('=')[0]}: put spaces between a setting and its values"
            )
        if name in grid:
            raise UserError(f"the grid gives {name} twice")
        grid[name] = (
            [_argument(x) for x in values] if name.startswith("env") and "." in name else values
        )
    return grid


def _argument(text: str) -> Any:
    from meta_mb.runs.config_files import argument

    try:
        return json.loads(text)
    except ValueError:
        return argument(text)
