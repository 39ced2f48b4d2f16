"""Putting the scores of different tasks on one scale."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from meta_mb.core import UserError
from meta_mb.runs.config_files import read_settings
from meta_mb.runs.files import PathLike
from meta_mb.runs.scores import SCORE

Normalization = PathLike | Mapping[str, Sequence[float]]
"""`min-max`, `none`, or by task the scores that become 0 and 1, perhaps in a file."""


def normalized(scores: pd.DataFrame, how: Normalization) -> pd.DataFrame:
    """The same rows with scaled scores. Its `attrs` have the scaling's `name` and a `caption`."""
    by_task = scores.groupby("env", observed=True)[SCORE]
    if how == "min-max":
        name, low, high = "min-max", by_task.transform("min"), by_task.transform("max")
        scaling = "normalised so that each task's lowest run here has 0, and its highest 1"
    elif how == "none":
        name, low, high = "raw", scores[SCORE] * 0, scores[SCORE] * 0 + 1
        scaling = "as they are"
    else:
        ranges = _ranges(how, [*scores["env"].cat.categories])
        low, high = (
            scores["env"].astype(str).map({k: x[i] for k, x in ranges.items()}) for i in (0, 1)
        )
        each = "; ".join(f"{env}: {x[0]:g} and {x[1]:g}" for env, x in ranges.items())
        name, scaling = "normalised", f"normalised so that these become 0 and 1: {each}"
    scaled = scores.assign(**{SCORE: ((scores[SCORE] - low) / (high - low)).fillna(0.5)})
    scaled.attrs = {"name": name, "caption": f"The aggregate is over all tasks' scores, {scaling}."}
    return scaled


def _ranges(how: Normalization, tasks: Sequence[str]) -> dict[str, np.ndarray]:
    if not isinstance(how, Mapping):
        if not isinstance(how, str | os.PathLike) or not Path(how).is_file():
            raise UserError(f"normalize must be min-max, none or a YAML or JSON file, not {how}")
        how = read_settings(Path(how))
    ranges = {}
    for task in tasks:
        try:
            ranges[task] = pair = np.array(how[task], float).reshape(2)
        except (KeyError, TypeError, ValueError):
            pair = np.zeros(2)
        if not np.isfinite(pair).all() or pair[0] == pair[1]:
            raise UserError(
                f'normalize needs two different scores, to become 0 and 1, as "{task}": [0, 500]'
            )
    return ranges
