"""Additions to Gymnasium's own tasks: reward functions for learned models, and a memory test."""

from collections.abc import Callable
from operator import itemgetter
from types import MethodType
from typing import Any

import gymnasium as gym
import numpy as np

from meta_mb_envs.task import Array

RewardFunction = Callable[[Array, Array, Array, Any], Array]


def _pendulum(env: Any, obs: Array, action: Array, next_obs: Array, xp: Any = np) -> Array:
    angle = xp.atan2(obs[..., 1], obs[..., 0])
    torque = xp.clip(action[..., 0], -env.max_torque, env.max_torque)
    return -(xp.square(angle) + 0.1 * xp.square(obs[..., 2]) + 0.001 * xp.square(torque))


def _half_cheetah(env: Any, obs: Array, action: Array, next_obs: Array, xp: Any = np) -> Array:
    return _running(env, (next_obs[..., 0] - obs[..., 0]) / env.dt, action, xp)


def _half_cheetah_estimate(
    env: Any, obs: Array, action: Array, next_obs: Array, xp: Any = np
) -> Array:
    """Gymnasium pays for the mean speed over a step, which without x can only be estimated.

    New models therefore learn this reward. Stored ones may have been trained with the estimate.
    """
    later = (env.frame_skip + 1) / (2 * env.frame_skip)
    return _running(env, (1 - later) * obs[..., 8] + later * next_obs[..., 8], action, xp)


_half_cheetah_estimate.is_estimate = True  # type: ignore[attr-defined]


def _running(env: Any, speed: Array, action: Array, xp: Any) -> Array:
    effort = xp.sum(xp.square(action), axis=-1)
    return env._forward_reward_weight * speed - env._ctrl_cost_weight * effort


_REWARDS = {"Pendulum-v1": _pendulum, "HalfCheetah-v5": _half_cheetah}
STOCK_IDS = tuple(_REWARDS)


def cartpole_without_velocities(render_mode: str | None = None) -> gym.Env[Any, Any]:
    """CartPole-v1 that shows only the cart's position and the pole's angle."""
    env: Any = gym.make("CartPole-v1", -1, True, render_mode=render_mode).unwrapped
    space = gym.spaces.Box(env.observation_space.low[::2], env.observation_space.high[::2])
    return gym.wrappers.TransformObservation(env, itemgetter(np.s_[::2]), space)


def stock_reward(env: gym.Env[Any, Any]) -> RewardFunction | None:
    """The `reward(obs, action, next_obs, xp)` of a task in `STOCK_IDS`; None for any other."""
    if env.spec is None or env.spec.id not in _REWARDS:
        return None
    hides_x = getattr(env.unwrapped, "_exclude_current_positions_from_observation", False)
    return MethodType(_half_cheetah_estimate if hides_x else _REWARDS[env.spec.id], env.unwrapped)
