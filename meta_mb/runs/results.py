"""Finding runs, and reading their settings, logs and outcomes."""

import os
import re
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from meta_mb.core import UserError
from meta_mb.core.secrets import redacted, without_secrets
from meta_mb.core.settings.schema import dotted
from meta_mb.runs.config_files import read_settings
from meta_mb.runs.files import PathLike
from meta_mb.runs.monitors import first_line, monitors_in, read_monitors, start_time
from meta_mb.runs.outcome import Outcome, read_outcome
from meta_mb.runs.progress import read_log

_MOST_REASONS = 10
_NOT_SETTINGS = ("format_version", "versions")
_FUNCTIONS = ("components.env", "components.reward", "components.terminated")
# Names that many functions share: of a lambda, closure or partial, of an object or its method.
_ANONYMOUS = re.compile(r"<|^functools\.|\._*[A-Z]")


class Run(NamedTuple):
    """A log with the settings beside it, by their dotted names and without secrets.

    The settings also have its `run` and `folder`, and `ended_at` if it finished at other steps
    than its `total_steps`. Among runs that were read together, equal names mean equal functions.
    """

    name: str
    log: Path
    settings: dict[str, Any]
    progress: pd.DataFrame
    outcome: Outcome | None

    @property
    def is_unfinished(self) -> bool:
        """Whether its log ends before its budget. Another library's log states no budget."""
        total = self.settings.get("total_steps", 0)
        if self.outcome or not isinstance(total, int):
            return False
        return bool(np.nanmax([0, *self.progress.get("n_timesteps", ())]) < total)


def load_progress(*runs: PathLike | Iterable[PathLike]) -> pd.DataFrame:
    """The logged columns of some runs, with the `run`, `method`, `env` and `seed` of each row.

    Args:
        runs: Run folders, logs of ours or of another library's, or folders with such below them.
    """
    tables, names = [], ["run", "method", "env", "seed"]
    for run in read_runs(path for each in runs for path in paths_of(each)):
        labels = pd.DataFrame({x: run.settings.get(x) for x in names}, run.progress.index)
        tables.append(labels.join(run.progress.rename(columns={x: f"{x}_logged" for x in names})))
    return pd.concat([x for x in tables if len(x)] or tables, ignore_index=True)


def read_runs(
    paths: PathLike | Iterable[PathLike],
    columns: Sequence[str] | None = None,
    folders_are_groups: bool = False,
) -> list[Run]:
    """The runs that the paths name: logs, run folders, or folders with such below them.

    Args:
        columns: Those to read of each log; by default all.
        folders_are_groups: The user vouches for functions that cannot be told apart.
    """
    logs: dict[Path, Path] = {}
    for path in paths_of(paths):
        if not path.exists():
            raise UserError(f"there is no file or folder {path}")
        if not (found := _logs_in(path) if path.is_dir() else [path]):
            raise UserError(
                f"{path} holds no run: there is no progress.csv in it or below it, "
                "nor a progress.txt or monitor.csv"
            )
        logs = logs | {log.resolve(): log for log in found}
    if not logs:
        raise UserError("name at least one run")
    runs = [_read_run(log, columns and [*columns, "n_timesteps"]) for log in logs.values()]
    for role in {x for run in runs for x in run.settings if x.startswith("components.")}:
        _name_apart([run for run in runs if role in run.settings], role, folders_are_groups)
    return runs


def paths_of(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    return [*map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths)]


def note_left_out(reasons: Sequence[str], any_kept: bool, cure: str = "") -> None:
    """Warn of the runs that cannot be used, or refuse if none can."""
    if not any_kept:
        raise UserError(reasons[0] + cure)
    if reasons:
        listing = "; ".join(reasons[:_MOST_REASONS])
        listing += "; and more" if len(reasons) > _MOST_REASONS else ""
        warnings.warn(f"{len(reasons)} run(s) left out: {listing}{cure}", stacklevel=1)


def check_is_no_input(out: Path, inputs: Iterable[Path]) -> None:
    """Refuse to write a table over a file that is read, or over any run's log."""
    is_log = out.name.lower().endswith(("progress.csv", "monitor.csv"))
    if out.exists() and (is_log or out.resolve() in map(Path.resolve, inputs)):
        raise UserError(f"{out} is one of the logs or tables to read; write the result elsewhere")


def _logs_in(folder: Path) -> list[Path]:
    """One for each folder that has any. A folder itself stands for its monitor files.

    A run that has only just begun has its settings, but no log yet.
    """
    logs = {x.parent: x.parent for x in folder.rglob("*monitor.csv") if start_time(x) is not None}
    logs |= {x.parent: x for x in folder.rglob("progress.txt") if b"\t" in first_line(x)}
    logs |= {x.parent: x for x in folder.rglob("progress.csv")}
    begun = (x.with_name("progress.csv") for x in folder.rglob("params.json"))
    return sorted(logs.values() or begun)


def _read_table(log: Path, columns: Sequence[str] | None) -> pd.DataFrame:
    if log.is_dir() or start_time(log) is not None:
        return read_monitors(monitors_in(log) if log.is_dir() else [log])
    return read_log(log, columns) if log.exists() else pd.DataFrame()


def _read_run(log: Path, columns: Sequence[str] | None) -> Run:
    is_named, stored = log.name not in ("progress.csv", "progress.txt"), dict[str, Any]()
    for path in map(log.with_name, () if is_named else ("variant.json", "params.json")):
        try:
            stored = without_secrets(read_settings(path)) if path.exists() else stored
        except UserError as error:
            warnings.warn(f"{error}; the run is shown without its settings", stacklevel=1)
    settings = dotted({key: x for key, x in stored.items() if key not in _NOT_SETTINGS})
    if settings.pop("history_reason", None):  # seeds of one experiment may find different ones
        settings["history"] = None
    progress = _read_table(log, columns)
    try:
        outcome = read_outcome(log.parent) if "method" in settings else None
    except UserError as error:
        warnings.warn(f"{error}; the run is shown as not finished", stacklevel=1)
        outcome = None
    if outcome and isinstance(total := settings.get("total_steps"), int):
        # The last iteration may overshoot. An earlier one did only if the total was lowered later.
        overshot = (pd.Series(progress.get("n_timesteps"), dtype=float) >= total).sum()
        if outcome.n_timesteps < total or overshot > 1:
            settings["ended_at"] = outcome.n_timesteps
    place = Path(redacted(str(log if is_named else log.parent)))  # a sweep names it by its settings
    settings |= {"run": str(place), "folder": str(place.parent)}
    return Run(str(place), log, settings, progress, outcome)


def _name_apart(runs: Sequence[Run], role: str, is_vouched: bool) -> None:
    """Give each function of a role one name of its own: where needed, with its first run's."""
    firsts: dict[object, tuple[str, str]] = {}
    identities: list[object] = []
    for run in runs:
        name = str(run.settings.pop(role))
        is_unknown = role in _FUNCTIONS and _ANONYMOUS.search(name) and not is_vouched
        fingerprint = run.settings.pop(role.replace("components", "fingerprints"), None)
        by_name = name, run.log if is_unknown else None
        identities.append(str(fingerprint) if fingerprint else by_name)
        firsts.setdefault(identities[-1], (name.replace("<locals>.", ""), run.name))
    names = [name for name, _ in firsts.values()]
    for run, identity in zip(runs, identities, strict=True):
        name, first = firsts[identity]
        label = f"{name} (as in {first})" if names.count(name) > 1 else name
        run.settings["env" if role == "components.env" else role] = label
