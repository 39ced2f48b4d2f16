"""A transition's first priority, which an Ape-X actor works out in NumPy."""

import numpy as np

from meta_mb.buffers.replay import n_step_transitions
from meta_mb.core import Params, Trajectories
from meta_mb.methods.sac.config import SACRunSettings
from meta_mb.policies import Policy
from meta_mb.policies.critics import TwinCritics


def td_errors(
    policy: Policy,
    critics: TwinCritics,
    settings: SACRunSettings,
    batch: Trajectories,
    params: Params,
) -> np.ndarray:
    """The critics' n-step TD errors, bootstrapped from the policy's deterministic action."""
    rows = n_step_transitions(batch, settings.replay.n_steps, settings.algo.discount)
    next_obs, encode = rows["next_observations"], policy.spec.encode
    next_values = critics(params, next_obs, encode(policy.act(params, next_obs, 0)[0])).min(axis=0)
    scale = params["reward_scale"] if settings.sampling.reward_scaling else 1
    targets = rows["rewards"] / scale + rows["discounts"] * next_values
    return np.abs(critics(params, rows["observations"], encode(rows["actions"])) - targets).mean(0)
