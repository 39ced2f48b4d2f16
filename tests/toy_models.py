"""A model whose behaviour is known."""

import numpy as np
import tensorflow as tf

from meta_mb.dynamics import DynamicsModel
from meta_mb.networks.mlp import per_row


class Strides(DynamicsModel):
    """Member m adds m + 1 to the first number and reports its noise as the second. Ends at 7."""

    members = 3
    loss = validate = None

    def init(self, rng):
        return {"stride": np.float32([[1], [2], [3]])}

    def step(self, params, obs, action, noise):
        position = obs[..., :1] + per_row(params["stride"])
        return tf.concat([position, noise[..., 1:]], -1), position[..., 0], position[..., 0] >= 7
