"""D4RL's HDF5 files, and the trajectories of the library imitation. Nothing is unpickled."""

from pathlib import Path

import numpy as np

from meta_mb.core import UserError
from meta_mb.core.imports import import_extra
from meta_mb.datasets.dataset import Dataset, from_episodes
from meta_mb.runs.archives import Archive
from meta_mb.runs.config_files import read_json

_D4RL = "observations", "actions", "rewards", "terminals"


def read_d4rl(path: Path, horizon: int | None) -> Dataset:
    """Without `next_observations`, the step before a time-out has none, and is dropped.

    A termination's is then given as its own observation, which a model knows to leave out.
    """
    with import_extra("h5py", "data").File(path, "r") as file:
        if missing := [name for name in _D4RL if name not in file]:
            raise UserError(f"{path} is not in D4RL's layout: it has no {', '.join(missing)}")
        data = {x: file[x][()] for x in (*_D4RL, "timeouts", "next_observations") if x in file}
    if len({len(x) for x in data.values()}) > 1:
        raise UserError(f"the arrays of {path} differ in length")
    obs, terminated, findings = data["observations"], data["terminals"].ravel() != 0, []
    if "timeouts" in data:
        truncated = data["timeouts"].ravel() != 0
    else:
        rows, horizon = np.arange(len(obs)), horizon or 1000
        age = rows - np.maximum.accumulate(rows * np.r_[True, terminated[:-1]])
        truncated = (age + 1) % horizon == 0
        findings.append(f"It has no timeouts, so episodes end after {horizon} steps (--horizon)")
    truncated[-1] = True
    steps = {"observations": obs, "actions": data["actions"], "rewards": data["rewards"].ravel()}
    steps |= {"terminated": terminated, "truncated": truncated & ~terminated}
    if "next_observations" in data:
        return Dataset(steps | {"next_observations": data["next_observations"]}, {}, findings)
    following, kept = np.roll(obs, -1, axis=0), ~steps["truncated"]
    following[terminated] = obs[terminated]
    steps |= {"next_observations": following, "truncated": np.roll(~kept, -1) & ~terminated}
    findings.append(f"It has no next_observations, so {np.sum(~kept)} last step(s) were dropped")
    return Dataset({name: x[kept] for name, x in steps.items()}, {}, findings)


def is_imitation(path: Path) -> bool:
    if path.is_dir():
        return (path / "state.json").is_file()
    with Archive(path) as file:
        return "acts.npy" in file.namelist()


def read_imitation(path: Path) -> Dataset:
    """A folder of Hugging Face's `datasets`, or an older `.npz`."""
    episodes = [
        {"observations": x["obs"], "actions": x["acts"], "rewards": x.get("rews")}
        | {"terminated": x["terminal"]}
        for x in (_arrow_episodes(path) if path.is_dir() else _npz_episodes(path))
    ]
    return Dataset(from_episodes(episodes, path))


def _arrow_episodes(folder: Path) -> list[dict[str, np.ndarray]]:
    ipc, episodes = import_extra("pyarrow.ipc", "data"), []
    for shard in read_json(folder / "state.json")["_data_files"]:
        with ipc.open_stream(folder / Path(shard["filename"]).name) as stream:
            table = stream.read_all()
        names = [x for x in ("obs", "acts", "rews", "terminal") if x in table.column_names]
        episodes += table.select(names).to_pylist()
    return episodes


def _npz_episodes(path: Path) -> list[dict[str, np.ndarray]]:
    with Archive(path) as file:
        rewards = ["rews"] * ("rews.npy" in file.namelist())
        arrays = file.arrays(["obs", "acts", "indices", "terminal", *rewards])
    cuts = arrays["indices"].astype(int)
    columns = {name: np.split(arrays[name], cuts) for name in ("acts", *rewards)}
    columns["obs"] = np.split(arrays["obs"], cuts + np.arange(1, len(cuts) + 1))
    columns["terminal"] = list(arrays["terminal"])
    return [dict(zip(columns, x, strict=True)) for x in zip(*columns.values(), strict=True)]
