"""Minari's data sets, read and written by Minari itself."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from meta_mb.core import UserError
from meta_mb.core.imports import import_extra
from meta_mb.core.trajectories import Steps
from meta_mb.datasets.dataset import Dataset, about_spaces, from_episodes
from meta_mb.environments.spaces import describe_env
from meta_mb.runs.files import writing


def minari_folder(path: Path) -> Path | None:
    """The folder `data`, given that, the data set's folder or its HDF5 file."""
    beside = path.parent if path.name == "main_data.hdf5" else path
    return next((x for x in (path / "data", beside) if (x / "metadata.json").is_file()), None)


def read_minari(folder: Path) -> Dataset:
    storage = import_extra("minari.dataset.minari_storage", "data").MinariStorage
    if not {"observation_space", "action_space"} <= storage.read_raw_metadata(folder).keys():
        raise UserError(  # Minari would build the environment that the data names
            f"{folder} does not state its spaces; save it again with a newer Minari"
        )
    stored, spaces = storage.read(folder.resolve()), gym.Env[Any, Any]()
    spaces.observation_space, spaces.action_space = stored.observation_space, stored.action_space
    spec = describe_env(spaces, horizon=1)
    if isinstance(spaces.action_space, gym.spaces.Dict | gym.spaces.Tuple):
        raise UserError(f"the actions of {folder} are a Dict or a Tuple, which cannot be imported")
    episodes = [
        {
            "observations": spec.flatten(x["observations"]),
            "actions": np.reshape(x["actions"], (-1, spec.action_size)),
            "rewards": x["rewards"],
            "terminated": np.any(x["terminations"][-1:]),
        }
        for x in stored.get_episodes(range(stored.total_episodes))
    ]
    return Dataset(from_episodes(episodes, folder), about_spaces(spec))


def write_minari(path: Path, steps: Steps, env: gym.Env[Any, Any]) -> None:
    """As the data set whose id is the name of the new folder `path`."""
    minari, spec = import_extra("minari", "data"), describe_env(env, horizon=1)
    ends = np.flatnonzero(steps["terminated"] | steps["truncated"]) + 1
    episodes = [
        minari.data_collector.EpisodeBuffer(
            id=number,
            observations=spec.unflatten_observations(
                np.concatenate([steps["observations"][rows], steps["next_observations"][rows[-1:]]])
            ),
            actions=spec.unflatten(steps["actions"][rows]),
            rewards=steps["rewards"][rows],
            terminations=steps["terminated"][rows],
            truncations=steps["truncated"][rows],
        )
        for number, rows in enumerate(np.split(np.arange(len(steps["rewards"])), ends[:-1]))
    ]
    with writing(path), tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        storage = minari.dataset.minari_storage.MinariStorage.new(
            Path(scratch, "data").resolve(),
            env.observation_space,
            env.action_space,
            jpeg_encoding=False,
        )
        storage.update_metadata({"dataset_id": path.name, "minari_version": minari.__version__})
        storage.update_episodes(episodes)
        path.mkdir()
        shutil.move(Path(scratch, "data"), path)
