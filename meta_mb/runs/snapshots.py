"""The snapshot file: a zip archive of `manifest.json` and one `.npy` for each named array."""

import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from meta_mb.core import EnvSpec, Tree, UserError
from meta_mb.core.arrays import flatten, unflatten
from meta_mb.core.contents import Contents
from meta_mb.runs.archives import Archive
from meta_mb.runs.files import PathLike, replacing
from meta_mb.runs.migrations import migrated_snapshot
from meta_mb.runs.record import RunRecord

LATEST = Path("snapshots", "latest.npz")
BEST = "best.npz"
_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Snapshot:
    """A run between two iterations.

    Attributes:
        counters: `iterations` done, `n_timesteps`, `time` spent, and the `best_value` so far.
        arrays: `policy`, the policy's parameters, and `executor`, the state of all stages.
        adapted: For a policy that was adapted after training: its `task` and the `steps`.
        is_student: Whether the policy is a student, saved alone.
        progress: The text of `progress.csv`, so that resuming needs no other file.
        is_whole: Whether the file has as many arrays as it was written with.
    """

    record: RunRecord
    spec: EnvSpec
    contents: Contents
    counters: dict[str, Any]
    arrays: Tree
    resumable: bool = True
    adapted: dict[str, Any] | None = None
    is_student: bool = False
    progress: str = ""
    is_whole: bool = True


def write_snapshot(path: Path, snapshot: Snapshot) -> None:
    """Write a snapshot whole or not at all. One that is not resumable leaves out the buffers."""
    arrays = {
        name: array
        for name, array in flatten(snapshot.arrays).items()
        if snapshot.resumable or "buffer" not in name.split("/")
    }
    manifest = {
        "run": snapshot.record.to_json(),
        "spec": snapshot.spec.to_json(),
        "contents": snapshot.contents.to_json(),
        "counters": snapshot.counters,
        "resumable": snapshot.resumable,
        "adapted": snapshot.adapted,
        "is_student": snapshot.is_student,
        "arrays": list(arrays),
        "array_count": len(arrays),
        "progress": snapshot.progress if snapshot.resumable else "",
    }
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_MANIFEST, json.dumps(manifest, indent=1))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def find_snapshot(path: PathLike) -> Path:
    """The file that a snapshot's or a run folder's path stands for."""
    path = Path(path)
    if not path.exists():
        raise UserError(f"there is no file or folder {path}")
    if not path.is_dir():
        return path
    for candidate in (path / LATEST, path / LATEST.name):
        if candidate.is_file():
            return candidate
    if (path / "params.json").is_file():
        raise UserError(f"the run in {path} has no snapshot yet; `meta-mb resume` goes on with it")
    hint = "; name one of the runs in it" * has_runs_below(path)
    raise UserError(f"{path} is not a run folder: it has no {LATEST}{hint}")


def has_runs_below(path: Path) -> bool:
    """Whether it is a folder of runs, and not itself one."""
    is_run = any((path / x).exists() for x in ("params.json", LATEST, LATEST.name))
    return path.is_dir() and not is_run and any(path.rglob("params.json"))


def read_snapshot(path: PathLike, only: str = "") -> Snapshot:
    """Read a snapshot file, or a run's newest, with the arrays whose names begin with `only`."""
    path = find_snapshot(path)
    try:
        with Archive(path) as archive:
            if _MANIFEST not in archive.namelist():
                raise UserError(f"{path} is not a meta-mb snapshot: it has no {_MANIFEST}")
            manifest = json.loads(archive.read(_MANIFEST))
            is_ours = isinstance(manifest, dict) and isinstance(manifest.get("run"), dict)
            record = RunRecord.from_json(manifest["run"] if is_ours else {}, path)
            arrays = archive.arrays([x for x in manifest["arrays"] if x.startswith(only)])
            manifest, arrays = migrated_snapshot(manifest, arrays)
            known = (
                record,
                EnvSpec.from_json(manifest["spec"]),
                Contents.from_json(manifest["contents"]),
            )
            is_whole = manifest["array_count"] == len(manifest["arrays"])
            marks = {x: manifest[x] for x in ("resumable", "adapted", "is_student", "progress")}
            counters = manifest["counters"]
            return Snapshot(*known, counters, unflatten(arrays), is_whole=is_whole, **marks)
    except UserError:
        raise
    except PermissionError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    except _DAMAGE as error:
        with path.open("rb") as file:
            start = file.read(2)
        if not b"PK".startswith(start):
            raise UserError(f"{path} is not a meta-mb snapshot, which is a .npz file") from error
        raise UserError(f"the snapshot {path} is cut off or damaged ({error})") from error


_DAMAGE = (
    zipfile.BadZipFile,
    AttributeError,
    zlib.error,
    EOFError,
    KeyError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)
