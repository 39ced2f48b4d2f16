"""`log.txt`, and getting every warning of a run into it."""

import contextlib
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from meta_mb.core import RunError
from meta_mb.core.secrets import redacted
from meta_mb.runs.files import writing


def append_to_log(path: Path, message: str) -> None:
    with writing(path), path.open("a", encoding="utf-8", errors="replace") as file:
        print(redacted(message), file=file)


@dataclass(eq=False)
class _Warnings:
    """Those that come before the run has a folder wait for it."""

    waiting: list[str] = field(default_factory=list)
    log: Path | None = None

    def write(self) -> None:
        # The folder of a run that was refused is gone, and must not come back.
        while self.waiting and self.log and self.log.with_name("params.json").exists():
            text = re.sub(r"\x1b\[\d*m", "", self.waiting.pop(0))  # Gymnasium colours its warnings
            with contextlib.suppress(RunError):
                append_to_log(self.log, f"warning: {text}")


_runs: list[_Warnings] = []


@contextlib.contextmanager
def logging_warnings() -> Iterator[None]:
    """Also write the block's warnings into the log that `log_warnings_to` names within it."""
    show, own = warnings.showwarning, _Warnings()

    def log_and_show(message: Warning | str, *arguments: Any, **named: Any) -> None:
        own.waiting.append(str(message))
        own.write()
        show(message, *arguments, **named)

    with warnings.catch_warnings():  # forgets which warnings an earlier run has shown
        pass
    _runs.append(own)
    warnings.showwarning = log_and_show
    try:
        yield
    finally:
        warnings.showwarning = show
        _runs.remove(own)


def log_warnings_to(log: Path) -> None:
    if _runs:
        _runs[-1].log = log
        _runs[-1].write()
