"""The commands that try a trained policy out."""

import argparse
import json
import shlex
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import meta_mb
from meta_mb.cli.parser import Parser
from meta_mb.core import MetaMBError, RunError, UserError
from meta_mb.runs.files import check_output
from meta_mb.runs.plots import PLOT_FORMATS, draw_adaptation
from meta_mb.runs.snapshots import LATEST, find_snapshot, has_runs_below


def evaluate(parser: Parser, arguments: list[str]) -> None:
    """Score a snapshot, or a folder of runs, on fresh episodes; after each step, if it adapts."""
    _add_shared_flags(parser, "100; 20 for a planner, or of 1000 steps or more", takes_many=True)
    meta = _add_adapting_flags(parser)
    _add_level_flags(parser)
    parser.add_argument("--video", metavar="FILE", help="film one more episode, as .mp4 or .gif")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    meta.add_argument("--clear-state", action="store_true", help="forget after each episode")
    meta.add_argument("--save-adapted", metavar="FILE", help="keep the first task's policy (.npz)")
    meta.add_argument("--plot", metavar="FILE", help="default: in the run folder")
    varied = parser.add_argument_group("robustness")
    varied.add_argument("--randomize", metavar="JSON", help="other ranges than the run's")
    varied.add_argument("--change-at", metavar="STEP", help="change each episode's task there")
    many = parser.add_argument_group("several runs")
    many.add_argument("--name", metavar="NAME", help="store results as evaluations/NAME.json")
    many.add_argument("--jobs", metavar="N", help="runs at a time (default: one for each core)")
    many.add_argument("--best", action="store_true", help="score best.npz, not the newest snapshot")
    flags = parser.parse(arguments)
    plot, as_json = (flags.pop(name, None) for name in ("plot", "json"))
    if plot is not None:
        check_output(Path(plot), PLOT_FORMATS)
    if _are_many(paths := flags.pop("snapshot")) or flags.keys() & {"name", "jobs", "best"}:
        _evaluate_runs(paths, flags, plot, bool(as_json))
        return
    [flags["snapshot"]] = paths
    files = {"Adapted policy": flags.get("save_adapted"), "Video": flags.get("video")}

    def tell(result: dict[str, Any]) -> None:
        print(json.dumps(result) if as_json else _summary(result), flush=True)
        if flags.keys() & {"randomize", "change_at"} and Path(flags["snapshot"], LATEST).exists():
            files["Plot"] = _plot_variation(result, plot, flags)
        files["Plot"] = files.get("Plot") or _plot_steps(result, plot, flags["snapshot"])

    meta_mb.evaluate(**flags, on_score=tell)
    for name, path in files.items():
        if path is not None and not as_json:
            print(f"{name}: {path}")


def _evaluate_runs(
    paths: list[str], flags: dict[str, Any], plot: str | None, as_json: bool
) -> None:
    from meta_mb.runs.evaluations import DEFAULT_NAME, default_name  # these load pandas
    from meta_mb.runs.results import read_runs
    from meta_mb.runs.table_formats import layout_of, markdown

    rows = meta_mb.evaluate_runs(paths, quiet=as_json, **flags)
    name, lines = flags.get("name", default_name(flags)), []
    scored = [row["run"] for row in rows if "error" not in row]
    if scored and all(run.is_unfinished for run in read_runs(scored, ["n_timesteps"])):
        scored, lines = [], ["None has finished, so there is no table of them yet."]
    if scored and not as_json:
        layout = layout_of(meta_mb.table(scored, evaluation=name))
        again = shlex.join(["meta-mb", "table", *paths, "--evaluation", name, "--out", "FILE"])
        lines = ["", markdown(layout, is_padded=True), layout.caption, f"To save it: {again}"]
    folder = Path(paths[0] if len(paths) == 1 else "")
    out = Path(plot or folder / f"{name}.png")
    if scored and _draws_variation(scored, name, out, flags, is_named=bool(plot)):
        lines.append(f"Plot: {out}")
    elif scored and (plot or any(len(row.get("returns_by_step", ())) > 1 for row in rows)):
        file = "adaptation.png" if name == DEFAULT_NAME else f"adaptation-{name}.png"
        out = Path(plot or folder / file)
        lines.append(f"Plot: {meta_mb.plot(scored, out=out, evaluation=name)}")
    print(json.dumps(rows) if as_json else "\n".join(lines), flush=True)
    if failed := [row for row in rows if "error" in row]:
        first = f"The first was {failed[0]['run']}: {failed[0]['error']}"
        raise RunError(f"{len(failed)} of {len(rows)} runs could not be scored. {first}")


def play(parser: Parser, arguments: list[str]) -> None:
    """Show a snapshot's policy in a window or, without a display, as a video."""
    _add_shared_flags(parser, episodes="1")
    _add_adapting_flags(parser)
    _add_level_flags(parser)
    parser.add_argument("--video", metavar="FILE", help="write this .mp4 or .gif; open no window")
    flags = parser.parse(arguments)
    from meta_mb.environments.rendering import has_display

    if "video" not in flags and not has_display():
        flags["video"] = _folder_of(flags["snapshot"]) / "policy.mp4"
        print("There is no display, so this writes a video.", file=sys.stderr)
    result = meta_mb.play(**flags)
    scenes = {"returns": ""}
    if "returns_before" in result:
        scenes = {"returns_before": " before adapting", "returns": " after adapting"}
    if result.get("task") is not None:
        print(f"Task: {json.dumps(result['task'])}")
    for key, when in scenes.items():
        for number, value in enumerate(result[key], start=1):
            print(f"Episode {number}{when}: return {value:.1f}")
    if "video" in flags:
        print(f"Video: {flags['video']}")


def collect(parser: Parser, arguments: list[str]) -> None:
    """Write a snapshot's episodes to a file that `train` takes as --data or --demos."""
    _add_shared_flags(parser, episodes="10")
    parser.add_argument("--out", metavar="FILE", required=True, help="a new .npz file")
    parser.add_argument(
        "--format", metavar="npz|minari", help="with minari, --out is a folder NAME-v0"
    )
    flags = parser.parse(arguments)
    result = meta_mb.collect(**flags)
    print(f"Mean return: {statistics.mean(result['returns']):.1f}")
    print(f"{len(result['returns'])} episodes, {result['steps']} steps: {flags['out']}")


def diagnose(parser: Parser, arguments: list[str]) -> None:
    """Plot a snapshot's model beside new real episodes, and its error by horizon."""
    _add_shared_flags(parser, episodes="5", takes_many=True)
    parser.add_argument("--steps", metavar="N", help="steps to predict ahead (default: 50)")
    parser.add_argument("--out", metavar="FILE", help="default: model.png in the run folder")
    parser.add_argument("--data", metavar="PATH", help="predict stored episodes, not new ones")
    parser.add_argument("--names", metavar="NAME", nargs="+", help="one for each observation")
    parser.add_argument("--log-y", action="store_true", help="give the errors a logarithmic axis")
    parser.add_argument("--json", action="store_true", help="print the errors as one JSON object")
    flags = parser.parse(arguments)
    as_json, are_many = flags.pop("json", False), _are_many(paths := flags["snapshot"])
    folder = Path(paths[0] if len(paths) == 1 else "") if are_many else _folder_of(paths[0])
    flags.setdefault("out", folder / "model.png")
    results = meta_mb.diagnose(**flags, by_observation=as_json)
    if as_json:
        print(json.dumps(results))
        return
    for run, result in results.items() if are_many else [("", results)]:
        for ahead in sorted({1, len(result["error"])}):
            error, unmoved = result["error"][ahead - 1], result["no_change"][ahead - 1]
            size = f"{error:.3f} standard deviations (no change: {unmoved:.3f})"
            print(f"{run}: " * are_many + f"Error {ahead} step(s) ahead: {size}")
    print(f"Plot: {flags['out']}")


def _are_many(paths: list[str]) -> bool:
    return len(paths) > 1 or has_runs_below(Path(paths[0]))


def _summary(result: dict[str, Any]) -> str:
    returns = result["returns"]
    by_step = result.get("returns_by_step", [])
    steps = [f"After {k} step(s): {x:.1f}" for k, x in enumerate(by_step) if len(by_step) > 1]
    tasks = f" of {len(result['tasks'])} tasks" if len(result.get("tasks", [])) > 1 else ""
    mean = (
        f"Mean return: {result['mean_return']:.1f} over {len(returns)} episodes{tasks} (standard "
        f"deviation {statistics.pstdev(returns):.1f}, from {min(returns):.1f} "
        f"to {max(returns):.1f})"
    )
    success = [f"Success: {result['success_rate']:.1%}"] if "success_rate" in result else []
    mean += f", cut after {result['cut_at']} steps" if "cut_at" in result else ""
    if "train_return" in result:
        success.append(
            f"Those are unseen levels. On its training levels: {result['train_return']:.1f} "
            f"(generalisation gap {result['generalization_gap']:.1f})"
        )
    return "\n".join([*steps, mean, *success])


def _plot_variation(
    result: dict[str, Any], named: str | None, flags: dict[str, Any]
) -> Path | None:
    """The result is stored too, so that `report` finds it."""
    from meta_mb.api.run_evaluations import store_result  # this loads pandas

    run = Path(flags["snapshot"])
    options = {k: x for k, x in flags.items() if k not in ("snapshot", "save_adapted", "video")}
    try:
        name = store_result(run, result, options)
        out = Path(named or run / f"{name}.png")
        return out if _draws_variation([run], name, out, flags, bool(named)) else None
    except MetaMBError as error:  # somebody else's run, or an unfinished one, can still be scored
        print(f"warning: there is no figure, as {error}", file=sys.stderr)
        return None


def _draws_variation(
    runs: Sequence[str | Path], name: str, out: Path, flags: dict[str, Any], is_named: bool
) -> bool:
    from meta_mb.runs.evaluations import default_name  # these load pandas
    from meta_mb.runs.results import read_runs
    from meta_mb.runs.robustness import draw_variation

    if draw_variation(read_runs(runs, ["n_timesteps"]), name, out):
        return True
    if default_name(flags) == name == "robustness" and not is_named:
        out.unlink(missing_ok=True)  # it shows the evaluation that this one has replaced
        print("There is no figure, as no named number takes two values.", file=sys.stderr)
    return False


def _plot_steps(result: dict[str, Any], named: str | None, snapshot: str) -> Path | None:
    if len(result.get("returns_by_step", [])) < 2:
        if named is not None:
            raise UserError(
                "there is nothing to plot; give --adapt-steps 1 or more or, with a run's folder, "
                "--change-at or a range in --randomize"
            )
        return None
    path = Path(named or _folder_of(snapshot) / "adaptation.png")
    try:
        draw_adaptation(path, result["returns_by_task"])
    except RunError as error:  # somebody else's run can still be scored
        if named is not None:
            raise
        print(f"warning: {error}; name another place with --plot", file=sys.stderr)
        return None
    return path


def _folder_of(snapshot: str) -> Path:
    folder = find_snapshot(snapshot).parent
    return folder.parent if folder.name == LATEST.parent.name else folder


def _add_shared_flags(parser: Parser, episodes: str, takes_many: bool = False) -> None:
    kinds = "a snapshot file or a run folder" + "; or several runs, or their folder" * takes_many
    parser.add_argument(
        "snapshot", metavar="SNAPSHOT", nargs="+" if takes_many else None, help=kinds
    )
    parser.add_argument("--episodes", metavar="N", help=f"default: {episodes}")
    parser.add_argument("--seed", metavar="N", help="seed of tasks and episodes (default: 0)")
    parser.add_argument("--horizon", metavar="N", help="steps in an episode (default: the run's)")
    parser.add_argument("--env", metavar="ID", help="another environment than the run's")
    parser.add_argument("--env-kwargs", metavar="JSON", help="laid over the run's arguments")
    parser.add_argument(
        "--env-instances",
        metavar="N",
        help="most copies of it (default: the run's; of another, 1 unless it is a known simulator)",
    )
    parser.add_trust()
    parser.add_argument("--stochastic", action="store_true", help="act with exploration noise")


def _add_adapting_flags(parser: Parser) -> Any:
    """Returns their group."""
    meta = parser.add_argument_group("adapting")
    meta.add_argument(
        "--adapt-steps",
        metavar="K",
        help="gradient steps, fine-tuning updates or episodes to remember (default: as trained)",
    )
    meta.add_argument("--adapt-episodes", metavar="N", help="for each gradient step (default: 20)")
    meta.add_argument("--tasks", metavar="FILE", help="a JSON list of tasks (default: new ones)")
    return meta


def _add_level_flags(parser: Parser) -> None:
    group = parser.add_argument_group("levels")
    group.add_argument("--level", metavar="LEVEL", help="a name or an id (default: the last)")
    group.add_argument("--student", action="store_true", help="the student, not the advised policy")
    group.add_argument(
        "--advice",
        action=argparse.BooleanOptionalAction,
        help="whether the teacher speaks (default: yes, but not to the student)",
    )
