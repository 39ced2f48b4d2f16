"""Predicting real episodes from their actions alone."""

import numpy as np

from meta_mb.core import Params
from meta_mb.core.arrays import leading_size
from meta_mb.dynamics.model import DynamicsModel
from meta_mb.ops import jit


def open_loop(
    model: DynamicsModel, params: Params, obs: np.ndarray, actions: np.ndarray, restart: int
) -> np.ndarray:
    """Each member's noiseless prediction of the next observations, `[member, row, time, size]`.

    `obs` and `actions` are `[row, time, size]`. A member goes on from its own prediction, but is
    shown the real observation at every `restart`-th step. Until then its hidden state follows real
    steps.
    """
    members, size = leading_size(params), obs.shape[-1]
    obs, actions = (np.repeat(x.astype(np.float32)[None], members, 0) for x in (obs, actions))
    no_noise = np.zeros(size, np.float32)
    step = jit(lambda state, action: model.step(params, state, action, no_noise)[0])
    hidden, predictions = np.zeros((*obs.shape[:2], model.memory_size), np.float32), []
    for time in range(obs.shape[2]):
        real = np.concatenate([obs[:, :, time], hidden], -1)
        if time % restart == 0:
            state = real
        state = np.asarray(step(state, actions[:, :, time]))
        hidden = np.asarray(step(real, actions[:, :, time]))[..., size:]
        predictions.append(state[..., :size])
    return np.stack(predictions, axis=2)
