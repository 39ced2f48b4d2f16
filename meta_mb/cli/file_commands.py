"""The commands that bring data in and take a policy out."""

import json

import meta_mb
from meta_mb.cli.parser import Parser

_MOST_COLUMNS = 40


def import_data(parser: Parser, arguments: list[str]) -> None:
    """Turn a table or another library's data set into a file that `train` takes as --data."""
    parser.add_argument("path", metavar="PATH", help="CSV, Parquet, Minari, D4RL or imitation")
    parser.add_argument("--out", metavar="FILE", required=True, help="a new .npz file")
    parser.add_argument("--horizon", metavar="N", help="for D4RL without timeouts (default: 1000)")
    parser.add_argument("--json", action="store_true", help="print the summary as one JSON object")
    table = parser.add_argument_group("a table's columns")
    table.add_argument("--observations", metavar="NAME", nargs="+", help="what was measured")
    table.add_argument("--actions", metavar="NAME", nargs="+", help="what was then done")
    table.add_argument("--reward", metavar="NAME", help="what that earned (default: none)")
    table.add_argument("--episode", metavar="NAME", help="changes with each (default: one episode)")
    table.add_argument("--terminated", metavar="NAME", help="true where an episode terminated")
    table.add_argument("--time", metavar="NAME", help="no step spans a gap in it; or none")
    table.add_argument("--time-format", metavar="FORMAT", help="as in %%d.%%m.%%Y %%H:%%M:%%S")
    table.add_argument("--discrete-actions", action="store_true", help="actions are choices")
    table.add_argument(
        "--cut-bad-rows", action="store_true", help="leave out steps with a blank or bad cell"
    )
    flags = parser.parse(arguments)
    as_json, found = flags.pop("json", False), meta_mb.import_data(**flags)
    if as_json:
        print(json.dumps(found))
        return
    counts = f"{found['episodes']} episode(s), {found['steps']} steps"
    print(f"{counts}, {found['terminations']} termination(s): {flags['out']}")
    print(
        f"Mean return: {found['mean_return']:.6g}"
        if "mean_return" in found
        else "There are no rewards, so it gives only a model or a clone"
    )
    ranges = [*found["ranges"].items()]
    width = max(len(name) for name, _ in ranges[:_MOST_COLUMNS])
    for name, (low, high) in ranges[:_MOST_COLUMNS]:
        print(f"  {name:<{width}}  {low:.6g} to {high:.6g}")
    if len(ranges) > _MOST_COLUMNS:
        print(f"  and {len(ranges) - _MOST_COLUMNS} more; --json has them all")
    if constant := found["constant"]:
        print(
            f"Constant, so no effect of them can be learned: {', '.join(constant[:_MOST_COLUMNS])}"
        )
    for finding in found["findings"]:
        print(finding)


def export(parser: Parser, arguments: list[str]) -> None:
    """Write a snapshot's policy as an ONNX file, which runs without Python."""
    parser.add_argument("snapshot", metavar="SNAPSHOT", help="a snapshot file or a run folder")
    parser.add_argument("--out", metavar="FILE", required=True, help="a .onnx file")
    parser.add_argument("--student", action="store_true", help="the student of a run on levels")
    parser.add_trust()
    flags = parser.parse(arguments)
    found = meta_mb.export(**flags)
    for kind in ("inputs", "outputs"):
        shapes = (f"{name} [{', '.join(map(str, x))}]" for name, x in found[kind].items())
        print(f"{kind.capitalize()}: {'; '.join(shapes)}")
    print(f"ONNX Runtime's actions differ from predict's by at most {found['difference']:.2g}")
    print(f"Policy: {flags['out']}")
