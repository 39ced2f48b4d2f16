"""The commands. Each declares its flags, then calls the Python API."""

import json

import meta_mb
from meta_mb.cli.parser import Parser
from meta_mb.core import METHODS, UserError
from meta_mb.core.registry import find_method
from meta_mb.core.secrets import redacted
from meta_mb.core.settings import RunSettings
from meta_mb.core.trust import remember_named


def train(parser: Parser, arguments: list[str]) -> None:
    """Train a method on an environment."""
    parser.usage = "%(prog)s [METHOD] --env ID [flags]"
    parser.add_argument(
        "method",
        nargs="?",
        metavar="METHOD",
        help=f"{', '.join(METHODS)}, or module:name (default: chosen from the spaces)",
    )
    parser.add_argument("--out", metavar="DIR", help="the run folder (default: new, under runs/)")
    parser.add_argument(
        "--config", metavar="FILE", help="a YAML or JSON file of settings; flags win"
    )
    parser.add_argument(
        "--preset",
        metavar="NAME",
        help="settings to start from, such as `paper` (default: `small` or `large` for a task with "
        "few or many observations, else `default`, whose values are shown here)",
    )
    parser.add_argument("--quiet", action="store_true", help="print nothing")
    parser.add_trust()
    parser.add_callbacks()
    # The flags depend on the method, so it is found first.
    leading = [word for word in arguments[:1] if not word.startswith("-")]
    if names := leading or [word for word in arguments if word in METHODS]:
        parser.prog += f" {names[0]}"
        parser.usage = "%(prog)s --env ID [flags]"
        parser.add_settings(find_method(names[0]).settings())
    else:
        parser.epilog = "For a method's own settings, name it first: `meta-mb train METHOD --help`."
        parser.flag_advice = parser.epilog
        parser.add_settings(RunSettings())
    meta_mb.train(**parser.parse(arguments))


def resume(parser: Parser, arguments: list[str]) -> None:
    """Go on with a run from its newest snapshot."""
    parser.add_argument("run", metavar="DIR", help="the run folder")
    parser.add_argument("--total-steps", metavar="N", help="a new total of real steps")
    parser.add_argument("--env-kwargs", metavar="JSON", help="the secrets, which are not stored")
    parser.add_trust()
    parser.add_callbacks()
    parser.add_argument("--quiet", action="store_true", help="print nothing")
    meta_mb.resume(**parser.parse(arguments))


def check_env(parser: Parser, arguments: list[str]) -> None:
    """Try an environment with random actions, and name the methods that can train on it."""
    parser.add_argument("env", metavar="ID", help="a Gymnasium id, or module:id")
    parser.add_argument("--env-kwargs", metavar="JSON", help="its arguments")
    parser.add_argument("--horizon", metavar="N", help="in place of its own time limit")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    flags = parser.parse(arguments)
    remember_named(flags)
    as_json, result = flags.pop("json", False), meta_mb.check_env(**flags)
    lines = [f"{x['level']:<9}{x['topic']:<12}{x['message']}" for x in result["findings"]] + [""]
    for reason in dict.fromkeys(result["refused"].values()):
        names = [name for name, why in result["refused"].items() if why == reason]
        lines.append(f"Not {', '.join(names)}: {reason}")
    lines += [f"{name} also needs {need}" for name, need in result["needs"].items()]
    if best := result["recommended"]:
        lines.append(f"Start with {best['method']}: {best['reason']}")
    lines.append(f"Methods that can run: {', '.join(result['methods']) or 'none'}")
    print(redacted(json.dumps(result) if as_json else "\n".join(lines)), flush=True)
    if problems := [x for x in result["findings"] if x["level"] == "problem"]:
        raise UserError(f"{len(problems)} problem(s); the first: {problems[0]['message']}")


def list_all(parser: Parser, arguments: list[str]) -> None:
    """Show the methods and the tasks."""
    parser.add_argument("--json", action="store_true", help="print lists of methods and envs")
    as_json = parser.parse(arguments).get("json")
    from meta_mb_envs import ENV_IDS, FAMILY_IDS, OTHER_IDS, STOCK_IDS

    tasks = (*ENV_IDS, *OTHER_IDS, *STOCK_IDS)
    if as_json:
        print(json.dumps({"methods": [*METHODS], "envs": [*tasks, *FAMILY_IDS]}))
        return
    print("Methods", *(f"  {name:<15}{m.summary}" for name, m in METHODS.loadable()), sep="\n")
    print("Tasks", *(f"  {name}" for name in tasks), sep="\n")
    print("Task families", *(f"  {name}" for name in FAMILY_IDS), sep="\n")
