"""Reading steps from a path, in whichever format they are."""

import math
import zipfile
from pathlib import Path
from typing import Any

from meta_mb.core import EnvSpec, UserError
from meta_mb.core.errors import describe
from meta_mb.core.trajectories import Steps
from meta_mb.datasets.benchmark_files import is_imitation, read_d4rl, read_imitation
from meta_mb.datasets.dataset import Dataset, about_spaces, read_own
from meta_mb.datasets.minari_files import minari_folder, read_minari
from meta_mb.runs import read_snapshot
from meta_mb.runs.episodes import JOURNAL_SUFFIX, joined, read_episodes

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq")


def read_dataset(path: Path, spec: EnvSpec | None = None, horizon: int | None = None) -> Dataset:
    """Any format that needs no column names.

    Args:
        spec: Of the environment, if there is one.
        horizon: For a format that may not mark where episodes were cut off.
    """
    if not path.exists():
        raise UserError(f"cannot read {path}: there is no such file or folder")
    if (suffix := path.suffix.lower() * path.is_file()) in TABLE_SUFFIXES:
        raise UserError(
            f"{path} is a table, whose columns must be named: meta-mb import {path} "
            "--observations NAME ... --actions NAME ... --out FILE.npz"
        )
    if suffix in (".xlsx", ".xls", ".ods", ".dat", ".log"):
        raise UserError(f"{path} cannot be read as it is; save a table as .csv")
    if suffix in (".pkl", ".pickle"):
        raise UserError(f"{path} is a pickle, and loading one runs code; save it in another format")
    try:
        if folder := minari_folder(path):
            return read_minari(folder)
        if suffix in (".hdf5", ".h5"):
            return read_d4rl(path, spec.horizon if spec else horizon)
        if (path.is_dir() or zipfile.is_zipfile(path)) and is_imitation(path):
            return read_imitation(path)
    except UserError:
        raise
    except Exception as error:  # each library has its own for a damaged file
        raise UserError(f"cannot read {path}: {describe(error)}") from error
    return _read_folder(path, spec) if path.is_dir() else read_own(path)


def read_steps(path: Path, spec: EnvSpec) -> tuple[Steps, bool]:
    """Those of `read_dataset`, checked against the spec, and whether they have rewards."""
    dataset = read_dataset(path, spec)
    return dataset.checked(spec, path), dataset.has_rewards


def column_names(source: Path | EnvSpec, spec: EnvSpec) -> dict[str, Any]:
    """Those of an imported table, or of a spec that has them, as far as they suit `spec`."""
    if isinstance(source, EnvSpec):
        about = source.to_json()
    else:
        is_own = source.suffix == ".npz" and zipfile.is_zipfile(source) and not is_imitation(source)
        about = read_own(source).about if is_own else {}
    sizes = {"observation_names": spec.plain.observation_size, "action_names": spec.action_size}
    return {key: about[key] for key, size in sizes.items() if len(about.get(key, ())) == size}


def _read_folder(path: Path, spec: EnvSpec | None) -> Dataset:
    """A recorded run, or a folder of episode files, which may lack rewards."""
    files = {file: read_own(file) for file in sorted(path.glob("[!.]*.npz"))}
    if (path / "params.json").exists() or not files or any(path.glob(f"*{JOURNAL_SUFFIX}")):
        if spec is None and not (path / "params.json").exists():
            raise UserError(f"{path} is no data set that can be read: it holds no episode files")
        spec = spec or read_snapshot(path, "policy/").spec
        return Dataset(read_episodes(path, unbounded(spec)), about_spaces(spec))
    (first_file, first), *_ = files.items()
    for file, each in files.items():
        for key in "observation_names", "action_names":
            if (
                (ours := each.about.get(key)) != (theirs := first.about.get(key))
                and ours
                and theirs
            ):
                raise UserError(f"{file} has the columns {ours}, but {first_file} has {theirs}")
    within = unbounded(spec or first.spec())
    steps = joined(each.checked(within, file) for file, each in files.items())
    if not all(each.has_rewards for each in files.values()):
        del steps["rewards"]
    layout = {"layout": within.layout} if within.layout else {}
    return Dataset(steps, {"discrete": within.discrete} | layout | first.about)


def unbounded(spec: EnvSpec) -> EnvSpec:
    """For data whose continuous actions need not keep the bounds."""
    return spec if spec.discrete else spec.within([-math.inf], [math.inf])
