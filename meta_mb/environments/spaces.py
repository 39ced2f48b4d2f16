"""Reading an environment's spaces and rules into an `EnvSpec`."""

import contextlib
import inspect
import re
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from meta_mb.core import EnvSpec, UserError
from meta_mb.core.actions import leaves
from meta_mb.core.layout import Layout, flat_size
from meta_mb.core.spec import TransitionFunction
from meta_mb.environments.portable import FoundRule
from meta_mb_envs import stock_reward


def describe_env(env: gym.Env[Any, Any], horizon: int, is_exact: bool = True) -> EnvSpec:
    """The spec of an environment. Spaces that cannot be handled are refused."""
    layout = _layout(getattr(env, "observation_space", None))
    action_layout = _action_layout(actions := getattr(env, "action_space", None))
    discrete = all("choices" in x for x in leaves(action_layout))
    low, high = _bounds(actions, discrete)
    is_plain = action_layout in (
        {"box": [low.size], "dtype": "float32"},
        {"choices": float(high[0] - low[0] + 1), "start": float(low[0]), "dtype": "int64"},
    )
    sizes = flat_size(layout), low.size
    rules = _rule(env, "reward") or stock_reward(env), _rule(env, "terminated")
    reward, terminated = (rule and FoundRule(rule, sizes) for rule in rules)
    return EnvSpec(
        observation_size=flat_size(layout),
        action_low=low.astype(np.float32),
        action_high=high.astype(np.float32),
        horizon=horizon,
        reward=reward,
        terminated=terminated,
        discrete=discrete,
        layout=None if len(layout.get("box", [])) == 1 else layout,
        action_layout=None if is_plain else action_layout,
        has_exact_horizon=is_exact,
    )


def step_seconds(env: gym.Env[Any, Any]) -> float:
    """The simulated time of one step."""
    if dt := getattr(env.unwrapped, "dt", None):
        return float(dt)
    if rate := env.metadata.get("render_fps"):
        return 1 / rate
    raise UserError("--real-time needs the length of a step; give the environment an attribute dt")


def _layout(space: Any) -> Layout:
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        layout: Layout = {"box": [int(size) for size in space.shape]}
        if isinstance(space, spaces.Box) and space.dtype == np.uint8:
            layout["symbols"] = int(space.high.max(initial=0)) + 1
        return layout
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        return {"choices": counts.tolist(), "start": space.start.tolist()}
    if isinstance(space, spaces.Dict | spaces.Tuple) and len(space):
        parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        return {"parts": [[key, _layout(part)] for key, part in parts]}
    raise UserError(
        "the observation space must be made of Box, Discrete, MultiDiscrete, MultiBinary, Dict "
        f"and Tuple, but it has {space}. Wrap the environment to drop or encode that part."
    )


def _action_layout(space: Any) -> Layout:
    if isinstance(space, spaces.Dict | spaces.Tuple) and len(space):
        parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        inner = [[key, _action_layout(part)] for key, part in parts]
        return {"parts": inner, "is_tuple": isinstance(space, spaces.Tuple)}
    if isinstance(space, spaces.MultiBinary):
        return _action_layout(spaces.MultiDiscrete(np.full(space.shape, 2), np.int8))
    if isinstance(space, spaces.Box):
        return {"box": [int(size) for size in space.shape], "dtype": str(space.dtype)}
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return _layout(space) | {"dtype": str(space.dtype)}
    raise UserError(
        "the action space must be made of Box, Discrete, MultiDiscrete, MultiBinary, Dict and "
        f"Tuple, but it has {space}"
    )


def _bounds(space: Any, discrete: bool) -> np.ndarray:
    """The lowest and the highest vector, as `core.actions` lays them out."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.values() if isinstance(space, spaces.Dict) else space
        return np.concatenate([_bounds(part, discrete) for part in parts], axis=1)
    if isinstance(space, spaces.Box):
        return np.array([space.low.ravel(), space.high.ravel()], float)
    counts, first = (np.ravel(_action_layout(space)[key]) for key in ("choices", "start"))
    return np.array(
        [first, first + counts - 1] if discrete else np.outer([0, 1], [1] * sum(counts))
    )


def _rule(env: gym.Env[Any, Any], name: str) -> TransitionFunction | None:
    """The outermost method of this name that is meant for us, as its arguments' names show."""
    while True:
        method: Any = getattr(env, name, None)
        with contextlib.suppress(TypeError, ValueError):
            given = inspect.signature(method).bind("obs", "action", "next_obs", "xp").arguments
            if any(re.fullmatch("_*(xp|j?np|tf|.*next.*)", argument) for argument in given):
                return method
        if not isinstance(env, gym.Wrapper):
            return None
        env = env.env
