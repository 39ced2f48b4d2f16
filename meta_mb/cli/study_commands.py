"""The commands that work on many runs: sweeping, plotting and reporting."""

import argparse
import json
from typing import Any

import meta_mb
from meta_mb.cli.parser import Parser
from meta_mb.core import METHODS, RunError, UserError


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


def plot(parser: Parser, arguments: list[str]) -> None:
    """Draw learning curves, with a line and an interval for each group of runs."""
    _add_runs(parser)
    parser.add_argument("--x", metavar="COLUMN", help="or steps, or time (default: steps)")
    parser.add_argument("--y", metavar="COLUMN", nargs="+", help="default: AverageReturn")
    parser.add_argument("--out", metavar="FILE", help=".png, .svg or .pdf (default: plot.png)")
    parser.add_argument(
        "--split-by",
        metavar="SETTING",
        nargs="+",
        help="a panel for each value (default: env), or none",
    )
    parser.add_argument(
        "--statistic", metavar="mean|iqm", help="iqm is the interquartile mean (default: mean)"
    )
    parser.add_argument("--log-x", action="store_true", help="give x a logarithmic axis")
    parser.add_argument("--smooth", metavar="N", help="rows in a moving average (default: 1)")
    print(f"Plot: {meta_mb.plot(**parser.parse(arguments))}")


def report(parser: Parser, arguments: list[str]) -> None:
    """Write one HTML page with scores, curves, settings and videos."""
    _add_runs(parser)
    parser.add_argument("--out", metavar="FILE", help="default: report.html")
    parser.add_argument("--videos", metavar="N", help="groups that get a video (default: 6)")
    print(f"Report: {meta_mb.report(**parser.parse(arguments))}")


def _add_runs(parser: Parser) -> None:
    parser.add_argument(
        "runs", metavar="RUN", nargs="+", help="run folders, folders of them, or log files"
    )
    parser.add_argument(
        "--group-by",
        metavar="SETTING",
        nargs="+",
        help="such as method, or folder; `run` groups nothing (default: seeds of one experiment)",
    )
    parser.add_argument("--title", metavar="TEXT")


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
