"""Episode files: real steps as plain arrays in a `.npz`. docs/real-data.md has the format."""

import json
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from meta_mb.core import EnvSpec, Trajectories, UserError
from meta_mb.core.arrays import narrowed
from meta_mb.core.frames import FrameStore
from meta_mb.core.images import images_in
from meta_mb.core.layout import flat_size
from meta_mb.core.trajectories import STEP_COLUMNS, Steps
from meta_mb.runs.archives import Archive
from meta_mb.runs.files import replacing, writing

EPISODE_FORMAT_VERSION = 2
_FRAME_ARRAYS = ("layout", "observations_frames", "next_observations_frames")
EPISODES_FOLDER = "episodes"
JOURNAL_SUFFIX = ".journal"


def joined(parts: Iterable[Steps]) -> Steps:
    parts = list(parts)
    names = [x for x in STEP_COLUMNS if all(x in part for part in parts)]
    return {name: np.concatenate([part[name] for part in parts]) for name in names}


def as_batch(steps: Steps) -> Trajectories:
    """The steps as one long segment."""
    columns = {name: x[None, None] for name, x in steps.items()}
    return Trajectories(**columns, valid=np.ones_like(columns["terminated"]), extras={})


def as_rows(steps: Steps) -> Trajectories:
    """The steps with each episode in a row of its own."""
    ends = np.flatnonzero(steps["terminated"] | steps["truncated"])
    lengths = np.diff(ends, prepend=-1)
    valid = np.arange(lengths.max()) < lengths[None, :, None]
    columns = {name: np.zeros((*valid.shape, *x.shape[1:]), x.dtype) for name, x in steps.items()}
    for name, x in steps.items():
        columns[name][valid] = x
    return Trajectories(**columns, valid=valid, extras={})


def write_episodes(path: Path, steps: Steps, spec: EnvSpec | None = None) -> None:
    """Given a spec with large images, each frame is written once. That alone needs version 2."""
    arrays: dict[str, Any] = {"format_version": 1, **steps}
    if spec and (store := FrameStore.of(spec.plain.images, spec.plain.observation_size)):
        arrays = store.packed(arrays) | {"format_version": EPISODE_FORMAT_VERSION}
        for place, planes in enumerate(store.planes):
            arrays[f"frames_{place}"] = np.concatenate(list(planes.state().values()))
        arrays["layout"] = json.dumps(spec.layout)
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_episodes(path: Path, spec: EnvSpec) -> Steps:
    """An episode file, or all those of a folder or of a recorded run, checked against `spec`."""
    spec = spec.plain
    if not path.is_dir():
        return _read_file(path, spec)
    folder = path / EPISODES_FOLDER if (path / "params.json").exists() else path
    parts = [_read_file(file, spec) for file in sorted(folder.glob("[!.]*.npz"))]
    for journal in sorted(folder.glob(f"*{JOURNAL_SUFFIX}")):  # left by a run that was killed
        if not journal.with_suffix(".npz").exists() and (steps := read_journal(journal, spec)):
            parts.append(steps)
    if not parts:
        raise UserError(f"{path} holds no episode files; a run keeps them only with --record")
    return joined(parts)


def append_to_journal(path: Path, steps: Steps) -> None:
    """A journal is bare rows of float64, so that each step can be added as it happens."""
    with writing(path), path.open("ab") as file:
        file.write(as_table(steps).tobytes())


def read_journal(path: Path, spec: EnvSpec) -> Steps | None:
    """Its whole rows, if it has any."""
    size = spec.observation_size
    edges, data = np.cumsum([size, spec.action_size, 1, size, 1, 1]), path.read_bytes()
    if not (count := len(data) // (8 * edges[-1])):
        return None
    table = narrowed(np.frombuffer(data, np.float64, count * edges[-1]), np.float32)
    arrays = dict(zip(STEP_COLUMNS, np.split(table.reshape(count, -1), edges[:-1], 1), strict=True))
    if "symbols" in (spec.layout or {}):
        arrays |= {k: narrowed(x, np.uint8) for k, x in arrays.items() if "observations" in k}
    return _checked(arrays, spec)


def as_table(steps: Steps) -> np.ndarray:
    """The columns side by side."""
    return np.column_stack([np.float64(steps[name]) for name in STEP_COLUMNS])


def read_arrays(path: Path, *more: str) -> Steps:
    """Those of one file, unchecked. It may lack the rewards, and the `more` that are asked for."""
    try:
        with Archive(path) as file:
            names = *STEP_COLUMNS, *_FRAME_ARRAYS, *more, "format_version"
            held = (x.removesuffix(".npy") for x in file.namelist())
            arrays = file.arrays([x for x in held if x in names or re.fullmatch(r"frames_\d+", x)])
    except UserError:
        raise
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror or error}") from error
    except (zipfile.BadZipFile, EOFError, TypeError, ValueError) as error:
        raise UserError(f"{path} is not a whole .npz file of plain arrays") from error
    if np.any(arrays.pop("format_version", 1) > EPISODE_FORMAT_VERSION):
        raise UserError(f"{path} has a newer format than this meta-mb reads; install a newer one")
    if missing := [name for name in STEP_COLUMNS if name not in (*arrays, "rewards")]:
        raise UserError(f"{path} is not an episode file: it has no {', '.join(missing)}")
    try:
        return _with_frames(arrays) if "frames_0" in arrays else arrays
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} is damaged: its frames do not fit its steps") from error


def _with_frames(arrays: Steps) -> Steps:
    layout = json.loads(str(arrays.pop("layout")))
    store: Any = FrameStore.of(images_in(layout), flat_size(layout))
    for place, planes in enumerate(store.planes):
        planes.restore_whole(arrays.pop(f"frames_{place}"))
    return store.unpacked(arrays)


def _read_file(path: Path, spec: EnvSpec) -> Steps:
    if "rewards" not in (arrays := read_arrays(path)):
        raise UserError(f"{path} is not an episode file: it has no rewards")
    return checked_steps(arrays, spec, path)


def checked_steps(arrays: Steps, spec: EnvSpec, path: Path) -> Steps:
    try:
        return _checked(arrays, spec)
    except ValueError as error:
        raise UserError(f"{path} does not suit the environment: {error}") from error


def _checked(arrays: Steps, spec: EnvSpec) -> Steps:
    if not (count := len(np.atleast_1d(arrays["rewards"]))):
        raise ValueError("it has no steps")
    sizes = {"actions": spec.action_size}
    sizes["observations"] = sizes["next_observations"] = spec.observation_size
    steps = {}
    for name in STEP_COLUMNS:
        x, shape = arrays[name], (count, sizes[name]) if name in sizes else (count,)
        if x.dtype.kind not in "biuf":
            raise ValueError(f"{name} must hold finite numbers")
        if not (finite := np.isfinite(np.atleast_1d(x))).all():
            row = np.argwhere(~finite)[0][0]
            raise ValueError(f"{name} must hold finite numbers, and row {row} does not")
        if x.shape[:1] != (count,) or x.size != np.prod(shape):
            raise ValueError(f"{name} has shape {x.shape}, not {shape}")
        steps[name] = x.reshape(shape)
    slack = 1e-3 * spec.action_frame()[1]
    actions = steps["actions"].astype(np.float32)
    if (
        outside := (actions < spec.action_low - slack) | (actions > spec.action_high + slack)
    ).any():
        raise ValueError(f"the action in row {np.argwhere(outside)[0][0]} is outside the bounds")
    if spec.discrete and (fractional := actions % 1 != 0).any():
        raise ValueError(f"the action in row {np.argwhere(fractional)[0][0]} is no whole number")
    terminated, truncated = steps["terminated"] != 0, steps["truncated"] != 0
    # No return may run on across a gap in the data, or from one file into the next.
    jumps = (steps["next_observations"][:-1] != steps["observations"][1:]).any(axis=1)
    truncated |= np.append(jumps, True) & ~terminated
    return steps | {"actions": actions, "terminated": terminated, "truncated": truncated}
