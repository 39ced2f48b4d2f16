"""A bonus or a penalty that is paid as an episode terminates, with parameters `bonus_*`.

A member's network would take so rare a spike for noise, or blur it onto steps that do not
terminate, where a policy could earn it again and again. So that network learns an ordinary reward
for every step. The rest is a second output of the termination classifier, which is fitted to
terminations alone, and is paid with the termination itself.
"""

from typing import Any

import numpy as np

from meta_mb.core import Params
from meta_mb.core.arrays import Array
from meta_mb.networks.mlp import per_row


def has_terminal_reward(params: Params) -> bool:
    return "bonus_weights" in params


def terminal_reward_statistics(rewards: np.ndarray, terminated: np.ndarray) -> Params:
    """The ordinary reward, and the least, mean and greatest bonus on top of it.

    The bonuses are 0 unless some last reward lies far outside the others' range.
    """
    ends, base, levels = terminated > 0, np.zeros(1), np.zeros(3)
    others, last = np.float64(rewards[~ends]), np.float64(rewards[ends])
    if others.size and np.any(abs(last - last.clip(others.min(), others.max())) > np.ptp(others)):
        base = np.median(others, keepdims=True)
        levels = np.array([last.min(), last.mean(), last.max()]) - base
    return {"bonus_base": base, "bonus_levels": levels}


def ordinary_rewards(params: Params, rewards: Array, terminated: Array, xp: Any) -> Array:
    """Real rewards less their bonuses, for one member."""
    if not has_terminal_reward(params):
        return rewards
    has_bonus = xp.astype(terminated, bool) & xp.any(params["bonus_levels"] != 0)
    return xp.where(has_bonus, params["bonus_base"], rewards)


def bonus_range(params: Params) -> tuple[Array, Array]:
    levels = per_row(params["bonus_levels"])
    return levels[..., 0], levels[..., 2]


def predicted_bonus(params: Params, features: Array, xp: Any) -> Array:
    """From the classifier's last hidden layer. It may lie outside the `bonus_range`."""
    (least, greatest), mean = bonus_range(params), per_row(params["bonus_levels"])[..., 1]
    return mean + (greatest - least) / 2 * xp.matmul(features, params["bonus_weights"])[..., 0]
