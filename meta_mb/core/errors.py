"""The errors whose message is meant for the user. Each has its command-line exit code."""

import difflib
import traceback
from collections.abc import Iterable, Sequence
from pathlib import Path


class MetaMBError(Exception):
    """An error whose message names the cause, so that no traceback is needed."""

    exit_code = 1


class UserError(MetaMBError, ValueError):
    """Something that was asked for cannot be done: a setting, a name or a file is wrong."""

    exit_code = 2


class RunError(MetaMBError, RuntimeError):
    """A run failed on the way. The last snapshot in `folder` is intact."""

    folder: Path | None = None


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run in `folder`, which can be resumed."""

    def __init__(self, folder: Path, signal_number: int) -> None:
        super().__init__(f"stopped; the run in {folder} can be resumed")
        self.folder = folder
        self.exit_code = 128 + signal_number


def suggest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence that offers the known word nearest to a misspelt one, or nothing."""
    nearest = difflib.get_close_matches(word, list(known), n=1, cutoff=cutoff)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def missing_column(source: object, name: str, header: Sequence[str]) -> UserError:
    hint = suggest(name, header) or f" It has {', '.join(filter(None, header))}."
    return UserError(f"{source} has no column {name}.{hint}")


def describe(error: BaseException) -> str:
    """Somebody else's exception, for one of our messages. One without a text gives its place."""
    if str(error).strip():
        return f"{type(error).__name__}: {error}"
    frames = traceback.extract_tb(error.__traceback__)[-1:]
    place = "".join(f" at {x.filename}, line {x.lineno}, in {x.name}" for x in frames)
    cause = f", from {describe(error.__cause__)}" if error.__cause__ else ""
    return f"{type(error).__name__}{place}{cause}"
