"""Predicting real episodes from their actions alone."""

import numpy as np
import tensorflow as tf

from meta_mb.core import Params
from meta_mb.core.arrays import leading_size
from meta_mb.dynamics.model import DynamicsModel


def open_loop(
    model: DynamicsModel, params: Params, obs: np.ndarray, actions: np.ndarray, restart: int
) -> np.ndarray:
    """Each member's noiseless prediction of the next observations, `[member, row, time, size]`.

    `obs` and `actions` are `[row, time, size]`. A member goes on from its own prediction, but is
    shown the real observation at every `restart`-th step. Its memory is of real steps until then.
    """
    members, size = leading_size(params), obs.shape[-1]
    obs, actions = (np.repeat(x.astype(np.float32)[None], members, 0) for x in (obs, actions))
    calm = np.zeros(size, np.float32)
    step = tf.function(
        lambda state, action: model.step(params, state, action, calm)[0],
        jit_compile=True,
        autograph=False,
    )
    memory, predictions = np.zeros((*obs.shape[:2], model.memory_size), np.float32), []
    for time in range(obs.shape[2]):
        real = np.concatenate([obs[:, :, time], memory], -1)
        if time % restart == 0:
            state = real
        state = np.asarray(step(state, actions[:, :, time]))
        memory = np.asarray(step(real, actions[:, :, time]))[..., size:]
        predictions.append(state[..., :size])
    return np.stack(predictions, axis=2)
