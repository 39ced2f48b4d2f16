"""A bonus or a penalty that is paid as an episode terminates, with parameters `bonus_*`.

A network would take so rare a spike for noise, or blur it onto steps that do not terminate, where
a policy could earn it again and again. So it is a linear function of the last observation, and is
paid with the termination itself. The network learns the rest of the reward.
"""

from typing import Any

import numpy as np

from meta_mb.core import Params
from meta_mb.core.arrays import Array
from meta_mb.networks.mlp import per_row
from meta_mb.networks.running_mean_std import RunningMeanStd


def fit_terminal_reward(
    next_obs: np.ndarray, rewards: np.ndarray, terminated: np.ndarray
) -> Params:
    """By ridge regression. It is 0 unless some last reward lies far outside the others' range."""
    ends, size = terminated > 0, next_obs.shape[1]
    others, last = np.float64(rewards[~ends]), np.float64(rewards[ends])
    center, slope, levels = np.zeros(size), np.zeros(size), np.zeros(3)
    if others.size and np.any(abs(last - last.clip(others.min(), others.max())) > np.ptp(others)):
        bonuses, scale = last - np.median(others), RunningMeanStd.of(next_obs).scale()
        center = next_obs[ends].mean(axis=0, dtype=float)
        x = (next_obs[ends] - center) / scale
        slope = np.linalg.solve(x.T @ x + np.eye(size), x.T @ (bonuses - bonuses.mean())) / scale
        levels = np.array([bonuses.min(), bonuses.mean(), bonuses.max()])
    return {"bonus_center": center, "bonus_slope": slope, "bonus_levels": levels}


def with_terminal_reward(
    params: Params, rewards: Array, next_obs: Array, ends: Array, xp: Any = np
) -> Array:
    """The rewards plus `ends` times it, for parameters that have one."""
    if "bonus_levels" not in params:
        return rewards
    center, slope, levels = (per_row(params[f"bonus_{x}"]) for x in ("center", "slope", "levels"))
    linear = levels[..., 1] + xp.sum((next_obs - center) * slope, axis=-1)
    return rewards + xp.astype(ends, rewards.dtype) * xp.clip(
        linear, levels[..., 0], levels[..., 2]
    )
