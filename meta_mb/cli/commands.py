"""The commands. Each declares its flags, then calls the Python API."""

import json
import statistics
import sys
from pathlib import Path

import meta_mb
from meta_mb.cli.parser import Parser
from meta_mb.core import METHODS
from meta_mb.core.registry import find_method
from meta_mb.core.settings import RunSettings
from meta_mb.runs.files import check_output
from meta_mb.runs.snapshots import LATEST, find_snapshot


def train(parser: Parser, arguments: list[str]) -> None:
    """Train a method on an environment."""
    parser.usage = "%(prog)s METHOD --env ID [flags]"
    parser.add_argument("method", metavar="METHOD", help=f"{', '.join(METHODS)}, or module:name")
    parser.add_argument("--out", metavar="DIR", help="the run folder (default: new, under runs/)")
    parser.add_argument("--config", metavar="FILE", help="a JSON file of settings; flags win")
    parser.add_argument(
        "--preset",
        metavar="NAME",
        help="settings to start from (default: `small` for a task with few observations, "
        "else `default`, whose values are shown here)",
    )
    parser.add_argument("--quiet", action="store_true", help="print nothing")
    # The flags depend on the method, so it is found first.
    leading = [word for word in arguments[:1] if not word.startswith("-")]
    if names := leading or [word for word in arguments if word in METHODS]:
        parser.prog += f" {names[0]}"
        parser.usage = "%(prog)s --env ID [flags]"
        parser.add_settings(find_method(names[0]).settings())
    elif {"-h", "--help"}.isdisjoint(arguments):
        parser.error(f"name a method first: {', '.join(METHODS)}")
    else:
        parser.epilog = "`meta-mb train METHOD --help` shows all of a method's settings."
        parser.add_settings(RunSettings())
    meta_mb.train(**parser.parse(arguments))


def resume(parser: Parser, arguments: list[str]) -> None:
    """Go on with a run from its newest snapshot."""
    parser.add_argument("run", metavar="DIR", help="the run folder")
    parser.add_argument("--total-steps", metavar="N", help="a new total of real steps")
    parser.add_argument("--quiet", action="store_true", help="print nothing")
    meta_mb.resume(**parser.parse(arguments))


def evaluate(parser: Parser, arguments: list[str]) -> None:
    """Score a snapshot on fresh episodes."""
    _add_trial_flags(parser, episodes="100, or 20 of 1000 steps or more")
    parser.add_argument("--video", metavar="FILE", help="film one more episode, as .mp4 or .gif")
    parser.add_argument("--json", action="store_true", help="print mean_return and returns")
    flags = parser.parse(arguments)
    video, as_json = flags.pop("video", None), flags.pop("json", False)
    if video is not None:
        from meta_mb.api.playback import VIDEO_FORMATS

        check_output(Path(video), VIDEO_FORMATS)
    result = meta_mb.evaluate(**flags)
    returns = result["returns"]
    summary = (
        f"Mean return: {result['mean_return']:.1f} over {len(returns)} episodes (deviation "
        f"{statistics.pstdev(returns):.1f}, from {min(returns):.1f} to {max(returns):.1f})"
    )
    print(json.dumps(result) if as_json else summary, flush=True)
    if video is not None:
        flags.update(episodes=1, video=video)
        meta_mb.play(**flags)
        if not as_json:
            print(f"Video: {video}")


def play(parser: Parser, arguments: list[str]) -> None:
    """Show a snapshot's policy in a window or, without a display, as a video."""
    _add_trial_flags(parser, episodes="1")
    parser.add_argument("--video", metavar="FILE", help="write this .mp4 or .gif; open no window")
    flags = parser.parse(arguments)
    from meta_mb.environments.rendering import has_display

    if "video" not in flags and not has_display():
        folder = find_snapshot(flags["snapshot"]).parent
        flags["video"] = (
            folder.parent if folder.name == LATEST.parent.name else folder
        ) / "policy.mp4"
        print("There is no display, so this writes a video.", file=sys.stderr)
    for number, value in enumerate(meta_mb.play(**flags), start=1):
        print(f"Episode {number}: return {value:.1f}")
    if "video" in flags:
        print(f"Video: {flags['video']}")


def plot(parser: Parser, arguments: list[str]) -> None:
    """Draw learning curves."""
    parser.add_argument("runs", metavar="RUN", nargs="+", help="run folders or progress.csv files")
    parser.add_argument("--x", metavar="COLUMN", help="default: n_timesteps")
    parser.add_argument("--y", metavar="COLUMN", nargs="+", help="default: AverageReturn")
    parser.add_argument("--out", metavar="FILE", help=".png, .svg or .pdf (default: plot.png)")
    print(f"Plot: {meta_mb.plot(**parser.parse(arguments))}")


def list_all(parser: Parser, arguments: list[str]) -> None:
    """Show the methods and the tasks."""
    parser.add_argument("--json", action="store_true", help="print lists of methods and envs")
    as_json = parser.parse(arguments).get("json")
    from meta_mb_envs import ENV_IDS, STOCK_IDS

    if as_json:
        print(json.dumps({"methods": [*METHODS], "envs": [*ENV_IDS, *STOCK_IDS]}))
        return
    print("Methods", *(f"  {name:<8}{m.summary}" for name, m in METHODS.items()), sep="\n")
    print("Tasks", *(f"  {name}" for name in (*ENV_IDS, *STOCK_IDS)), sep="\n")


def _add_trial_flags(parser: Parser, episodes: str) -> None:
    parser.add_argument("snapshot", metavar="SNAPSHOT", help="a snapshot file or a run folder")
    parser.add_argument("--episodes", metavar="N", help=f"default: {episodes}")
    parser.add_argument("--seed", metavar="N", help="seed of the episodes (default: 0)")
    parser.add_argument("--horizon", metavar="N", help="steps in an episode (default: the run's)")
    parser.add_argument("--env", metavar="ID", help="another environment than the run's")
    parser.add_argument("--env-kwargs", metavar="JSON", help="other arguments for it")
    parser.add_argument("--stochastic", action="store_true", help="act with exploration noise")
