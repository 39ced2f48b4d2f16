"""Finding runs, and telling them apart by their settings."""

import contextlib
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from meta_mb.core import UserError
from meta_mb.core.errors import suggest
from meta_mb.core.settings.schema import dotted
from meta_mb.runs.documents import read_settings
from meta_mb.runs.files import PathLike

_INCIDENTAL = ("seed", "total_steps", "final_episodes", "snapshots", "evaluation", "ray_address")
_NOT_SETTINGS = ("format_version", "versions", "components")


class Run(NamedTuple):
    """A log, and the settings beside it by their dotted names. `run` is its own name."""

    name: str
    log: Path
    settings: dict[str, Any]


def find_runs(paths: PathLike | Iterable[PathLike]) -> list[Run]:
    """The runs that the paths name: logs, run folders, or folders with such below them."""
    logs: dict[Path, Path] = {}
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if not path.exists():
            raise UserError(f"there is no file or folder {path}")
        if not (found := _logs_in(path) if path.is_dir() else [path]):
            raise UserError(f"{path} holds no run: there is no progress.csv in it or below it")
        logs = logs | {log.resolve(): log for log in found}
    if not logs:
        raise UserError("name at least one run")
    return [_run(log) for log in logs.values()]


def differing(runs: Sequence[Run]) -> list[str]:
    """The settings that are not the same in all the runs that have them."""
    values = defaultdict(set)
    for run in runs:
        for name, value in run.settings.items():
            values[name].add(shown(value))
    return [name for name, seen in values.items() if len(seen) > 1 and name != "run"]


def grouped(runs: Sequence[Run], by: Sequence[str] | None = None) -> dict[str, list[Run]]:
    """The runs by label: by the named settings, or else so that a group's differ only in seed."""
    if by is None:
        names = [x for x in differing(runs) if x.split(".")[0] not in _INCIDENTAL]
        bare = {run.name: [run] for run in runs if len(run.settings) == 1}
        rest = [run for run in runs if run.name not in bare]
        names = _telling(rest, names)
        if not names and all("method" in run.settings for run in rest):
            names = ["method"]
        return _split(rest, lambda run: _label(run, names) or rest[0].name) | bare
    names = [setting_named(runs, name) for name in by]
    return _split(runs, lambda run: _label(run, names) or run.name)


def setting_named(runs: Sequence[Run], name: str) -> str:
    """The name of one of the runs' settings, which the user may have spelt like its flag."""
    known = dict.fromkeys(key for run in runs for key in run.settings)
    for spelling in (name, name.replace("-", "_")):
        if spelling in known:
            return spelling
    raise UserError(f"none of these runs has a setting {name}.{suggest(name, known)}")


def shown(value: Any) -> str:
    """A setting's value as text."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _logs_in(folder: Path) -> list[Path]:
    """A run that has only just begun has its settings, but no log yet."""
    logs = sorted(folder.rglob("progress.csv"))
    return logs or [x.with_name("progress.csv") for x in sorted(folder.rglob("params.json"))]


def _run(log: Path) -> Run:
    name, stored = str(log.parent if log.name == "progress.csv" else log), {}
    for file in ("variant.json", "params.json") * (log.name == "progress.csv"):
        with contextlib.suppress(UserError):  # a log can be drawn without its settings
            stored = read_settings(log.with_name(file))
    if "format_version" in stored:
        stored["env"] = stored.get("env") or stored.get("components", {}).get("env")
    settings = dotted({key: x for key, x in stored.items() if key not in _NOT_SETTINGS})
    return Run(name, log, settings | {"run": name})


def _telling(runs: Sequence[Run], names: Sequence[str]) -> list[str]:
    """Few of the names, which still tell apart all that they do together."""
    chosen: list[str] = []
    labels, first = [""] * len(runs), ("method", "env", "preset")
    for name in sorted(names, key=lambda x: first.index(x) if x in first else len(first)):
        finer = [f"{x}|{_label(run, [name])}" for x, run in zip(labels, runs, strict=True)]
        if len(set(finer)) > len(set(labels)):
            chosen, labels = [*chosen, name], finer
    return chosen


def _label(run: Run, names: Sequence[str]) -> str:
    return ", ".join(
        f"{name}=" * (name not in ("method", "env", "run")) + shown(run.settings[name])
        for name in names
        if name in run.settings
    )


def _split(runs: Sequence[Run], label: Callable[[Run], str]) -> dict[str, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[label(run)].append(run)
    return dict(groups)
