"""A transition's first priority, which an Ape-X actor works out in NumPy."""

import numpy as np

from meta_mb.buffers.replay import centered_rewards, n_step_transitions
from meta_mb.core import Params, Trajectories
from meta_mb.methods.sac.config import SACRunSettings
from meta_mb.policies import Policy
from meta_mb.policies.critics import Critics


def td_errors(
    policy: Policy,
    critics: Critics,
    settings: SACRunSettings,
    batch: Trajectories,
    params: Params,
) -> np.ndarray:
    """The critics' n-step TD errors, bootstrapped from the policy's deterministic action."""
    steps, discount = settings.replay.n_steps, settings.algo.discount
    rows = n_step_transitions(batch, steps, discount)
    next_obs, encode = rows["next_observations"], policy.spec.encode
    next_values = critics(params, next_obs, encode(policy.act(params, next_obs, 0)[0])).min(axis=0)
    rewards = rows["rewards"]
    if settings.sampling.reward_scaling:
        rewards = centered_rewards(rows, params["reward_offset"][0], discount, steps)
        rewards /= params["reward_scale"]
    targets = rewards + rows["discounts"] * next_values
    return np.abs(critics(params, rows["observations"], encode(rows["actions"])) - targets).mean(0)
