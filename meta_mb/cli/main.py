"""Choosing a command, and turning its outcome into a message and an exit code."""

import os
import re
import shlex
import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from meta_mb.cli import file_commands, policy_commands, run_commands, study_commands
from meta_mb.cli.parser import Parser
from meta_mb.core import Interrupted, MetaMBError, RunError, UserError
from meta_mb.core.errors import suggest
from meta_mb.core.secrets import redacted
from meta_mb.runs.signals import tidy_endings

_COMMANDS = {
    "train": run_commands.train,
    "resume": run_commands.resume,
    "eval": policy_commands.evaluate,
    "play": policy_commands.play,
    "collect": policy_commands.collect,
    "import": file_commands.import_data,
    "export": file_commands.export,
    "diagnose": policy_commands.diagnose,
    "check-env": run_commands.check_env,
    "sweep": study_commands.sweep,
    "table": study_commands.table,
    "plot": study_commands.plot,
    "report": study_commands.report,
    "list": run_commands.list_all,
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Returns 0, 2 for the user's mistake, 1 for a failed run, 130 after Ctrl-C."""
    try:
        with warnings.catch_warnings(), tidy_endings():
            warnings.showwarning = lambda message, *_: _say(f"warning: {message}")
            _dispatch(list(sys.argv[1:] if arguments is None else arguments))
            sys.stdout.flush()
    except MetaMBError as error:
        _say(f"error: {error}")
        if isinstance(error, RunError) and error.folder is not None:
            _say(f"Details are in {error.folder / 'log.txt'}. {_how_to_resume(error.folder)}")
        return error.exit_code
    except MemoryError as error:
        _say(f"error: out of memory ({error}); use smaller buffers, batches or networks")
        return 1
    except Interrupted as stop:
        _say(f"Stopped. {_how_to_resume(stop.folder)}")
        return stop.exit_code
    except KeyboardInterrupt:
        _say("Stopped.")
        return 130
    except BrokenPipeError:  # as in `meta-mb list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception:
        if redacted(trace := traceback.format_exc()) == trace:
            raise
        _say(trace)
        return 1
    return 0


def _dispatch(arguments: list[str]) -> None:
    name, *rest = arguments or ["--help"]
    if name in ("-h", "--help"):
        print("usage: meta-mb COMMAND ...\n\nModel-based and meta reinforcement learning.\n")
        for command, function in _COMMANDS.items():
            print(f"  {command:<11}{function.__doc__}")
        print("\n`meta-mb COMMAND --help` shows a command's flags.")
    elif name == "--version":
        print(f"meta-mb {metadata.version('meta-mb')}")
    elif name in _COMMANDS:
        _COMMANDS[name](Parser(f"meta-mb {name}", _COMMANDS[name].__doc__), rest)
    else:
        raise UserError(
            f"there is no command {name}.{suggest(name, _COMMANDS)} "
            f"Choose from {', '.join(_COMMANDS)}."
        )


def _how_to_resume(folder: Path) -> str:
    return f"To go on with the run: meta-mb resume {shlex.quote(str(folder))}"


def _say(message: str) -> None:
    plain = re.sub(r"\x1b\[\d*m", "", message)  # Gymnasium colours its warnings
    print(redacted(plain), file=sys.stderr)
