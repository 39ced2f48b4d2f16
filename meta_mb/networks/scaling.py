"""Standardising a network's inputs by the parameters `obs_mean` and `obs_scale`."""

import numpy as np

from meta_mb.core.arrays import Array, Params
from meta_mb.networks.mlp import per_row


def scaling(mean: np.ndarray, scale: np.ndarray) -> Params:
    return {"obs_mean": np.float32(mean), "obs_scale": np.float32(scale)}


def scaled(params: Params, obs: Array) -> Array:
    return (obs - per_row(params["obs_mean"])) / per_row(params["obs_scale"])


def compensated(params: Params, weight: str, bias: str, new: Params) -> Params:
    """The parameters with a `new` scaling, and the first layer changed to give what it gave."""
    shift = (new["obs_mean"] - params["obs_mean"]) / params["obs_scale"]
    stretch = new["obs_scale"] / params["obs_scale"]
    layer = {weight: params[weight] * stretch[:, None], bias: params[bias] + shift @ params[weight]}
    return {**params, **new, **layer}
