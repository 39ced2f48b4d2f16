"""Finding runs, and telling them apart by their settings."""

import json
import os
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from meta_mb.core import UserError
from meta_mb.core.errors import suggest
from meta_mb.core.settings.schema import dotted
from meta_mb.runs.documents import read_settings
from meta_mb.runs.files import PathLike

_INCIDENTAL = ("seed", "total_steps", "final_episodes", "snapshots", "evaluation", "ray_address")
_NOT_SETTINGS = ("format_version", "versions")
_PLACES = ("run", "folder")


class Run(NamedTuple):
    """A log, and the settings beside it by their dotted names, with its `run` and `folder`."""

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
    """The settings whose values differ, or that only some runs of one method have."""
    values, holders = defaultdict(set), Counter[tuple[str, str]]()
    methods = [shown(run.settings.get("method")) for run in runs]
    for run, method in zip(runs, methods, strict=True):
        for name, value in ({"method": None} | run.settings).items():
            values[name].add(shown(value))
            holders[name, method] += 1
    sizes = Counter(methods)
    patchy = {name for (name, method), count in holders.items() if count < sizes[method]}
    return [x for x, seen in values.items() if (len(seen) > 1 or x in patchy) and x not in _PLACES]


def grouped(runs: Sequence[Run], by: Sequence[str] | None = None) -> dict[str, list[Run]]:
    """The runs by label: by the named settings, or else so that a group's differ only in seed."""
    if by is not None:
        names = [setting_named(runs, name) for name in by]
        return _split(runs, lambda run: _label(run, names) or run.name)
    bare = {run.name: [run] for run in runs if run.settings.keys() == set(_PLACES)}
    rest = [run for run in runs if run.name not in bare]
    return dict(_seed_groups(rest, ["method"])) | bare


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
    is_named, stored = log.name != "progress.csv", dict[str, Any]()
    for path in map(log.with_name, () if is_named else ("variant.json", "params.json")):
        try:
            stored = read_settings(path) if path.exists() else stored
        except UserError as error:
            warnings.warn(f"{error}; the run is shown without its settings", stacklevel=1)
    settings = dotted({key: x for key, x in stored.items() if key not in _NOT_SETTINGS})
    if factory := settings.pop("components.env", None):
        settings["env"] = factory
    place = log if is_named else log.parent
    return Run(str(place), log, settings | {"run": str(place), "folder": str(place.parent)})


def _seed_groups(runs: Sequence[Run], names: list[str]) -> Iterator[tuple[str, list[Run]]]:
    """Split by `names`, and each part by one more setting at a time, so that labels stay short."""
    for label, part in _split(runs, lambda run: _label(run, names)).items():
        left = [x for x in differing(part) if x.split(".")[0] not in _INCIDENTAL and x not in names]
        if left:
            first = next((name for name in ("env", "preset") if name in left), left[0])
            yield from _seed_groups(part, [*names, first])
        else:
            yield label or part[0].name, part


def _label(run: Run, names: Sequence[str]) -> str:
    return ", ".join(
        f"{name}=" * (name not in ("method", "env", *_PLACES)) + shown(run.settings[name])
        for name in names
        if name in run.settings
    )


def _split(runs: Sequence[Run], label: Callable[[Run], str]) -> dict[str, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[label(run)].append(run)
    return dict(groups)
