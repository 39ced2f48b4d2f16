"""Turning other people's data into an episode file."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from meta_mb.core import UserError
from meta_mb.core.settings import RunSettings
from meta_mb.datasets.dataset import Dataset, write_own
from meta_mb.datasets.reading import TABLE_SUFFIXES, read_dataset
from meta_mb.runs.files import PathLike, check_output


def import_data(
    path: PathLike,
    out: PathLike,
    *,
    observations: str | Sequence[str] = (),
    actions: str | Sequence[str] = (),
    reward: str | None = None,
    episode: str | None = None,
    terminated: str | None = None,
    time: str | None = None,
    time_format: str | None = None,
    discrete_actions: bool = False,
    cut_bad_rows: bool = False,
    horizon: int | None = None,
) -> dict[str, Any]:
    """Write the new `.npz` file `out`, and say what is in it.

    The result has the counts of `episodes`, `steps` and `terminations`; the `mean_return`, if there
    are rewards; each column's `ranges`; those that are `constant`; and other `findings`, in words.

    Args:
        path: A CSV or Parquet table, a Minari data set, D4RL's HDF5, or imitation's folder or npz.
        observations, actions, reward: A table's columns. A row's action is taken on its
            observation, and earns its reward.
        episode: The column whose value changes with each episode. Without it, there is one.
        terminated: A column that is true in the last row of an episode that terminated.
        time: A column of numbers or times, or "none". No step spans a gap in it.
        time_format: That of `strptime`, for times that are not recognised.
        discrete_actions: The actions are choices, as whole numbers.
        cut_bad_rows: Leave out the steps that touch a blank or non-numeric cell.
        horizon: The time limit, for a D4RL file without `timeouts`.
    """
    path, out = Path(path), Path(out)
    check_output(out, (".npz",))
    if out.exists():
        raise UserError(f"{out} exists already; choose another name")
    names = [[x] if isinstance(x, str) else list(x) for x in (observations, actions)]
    if path.suffix.lower() in TABLE_SUFFIXES and all(names):
        from meta_mb.datasets.logs import Columns, read_log  # this loads pandas

        columns = Columns(names[0], names[1], reward, episode, terminated, time, time_format)
        if horizon is not None:
            raise UserError("--horizon is for D4RL; a table's episodes are marked by --episode")
        dataset = read_log(path, columns, cut_bad_rows, discrete_actions)
    else:
        dataset = read_dataset(path, horizon=RunSettings().merged({"horizon": horizon}).horizon)
        if any(
            [
                *names,
                reward,
                episode,
                terminated,
                time or time_format,
                discrete_actions,
                cut_bad_rows,
            ]
        ):
            raise UserError(f"{path} is no table, so leave out the flags that are about columns")
    spec = dataset.spec()
    steps = dataset.checked(spec, path)
    steps["actions"] = steps["actions"].astype(int if spec.discrete else np.float32)
    about = dataset.about | ({"layout": spec.layout} if spec.layout else {})
    kept = {name: steps[name] for name in dataset.steps}
    write_own(out, dataset := dataclasses.replace(dataset, steps=kept, about=about))
    return _summary(dataset)


def _summary(dataset: Dataset) -> dict[str, Any]:
    steps, spec = dataset.steps, dataset.spec()
    obs = [
        f(steps[x], axis=0) for x in ("observations", "next_observations") for f in (np.min, np.max)
    ]
    columns = dict(zip(spec.names_of_observations(), np.transpose(obs), strict=True))
    columns |= dict(zip(spec.names_of_actions(), steps["actions"].T, strict=True))
    episodes = dataset.episodes or int(np.sum(steps["terminated"] | steps["truncated"]))
    result = {"episodes": episodes, "steps": len(steps["actions"])}
    result["terminations"] = int(steps["terminated"].sum())
    earned = {}
    if dataset.has_rewards:
        columns.setdefault("reward", steps["rewards"])
        earned["mean_return"] = float(steps["rewards"].sum(dtype=float) / episodes)
    ranges = {name: [float(x.min()), float(x.max())] for name, x in columns.items()}
    constant = [name for name, (low, high) in ranges.items() if low == high]
    return (
        result | earned | {"ranges": ranges, "constant": constant, "findings": [*dataset.findings]}
    )
