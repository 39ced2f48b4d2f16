"""Observation normalisation, by the parameters `obs_mean` and `obs_scale`."""

from typing import Any

import numpy as np

from meta_mb.core.arrays import Array, Params
from meta_mb.networks.mlp import per_row

_LIMIT = 10.0


def scaling(mean: np.ndarray, scale: np.ndarray) -> Params:
    return {"obs_mean": np.float32(mean), "obs_scale": np.float32(scale)}


def scaled(params: Params, obs: Array, mode: str, xp: Any) -> Array:
    """The mode `running` clips too, since a rare one-hot would enter as a huge number."""
    obs = (obs - per_row(params["obs_mean"])) / per_row(params["obs_scale"])
    return xp.minimum(xp.maximum(obs, -_LIMIT), _LIMIT) if mode == "running" else obs
