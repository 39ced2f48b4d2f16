"""The DeepMind Control Suite, whose ids Shimmy registers as `dm_control/DOMAIN-TASK-v0`."""

import importlib
import math
import os
import warnings
from typing import Any

import gymnasium as gym
import numpy as np

from meta_mb.core import UserError

NAMESPACE = "dm_control/"
_MOST_SUBSTEPS = 10**7  # that are added up one by one


def register() -> None:
    try:
        with warnings.catch_warnings(action="ignore"):  # of a missing display
            for name in ("dm_control.suite", "shimmy"):
                importlib.import_module(name)
    except ImportError as error:
        raise UserError(
            "DeepMind Control is not installed; install it with: pip install 'meta-mb[dm-control]'"
        ) from error


def inner_env(env: gym.Env[Any, Any]) -> Any:
    """DeepMind Control's own environment, beneath Shimmy and all wrappers; or None."""
    inner: Any = env.unwrapped
    while (inner := getattr(inner, "__dict__", {}).get("_env")) is not None:
        is_theirs = any(x.__module__.startswith("dm_control.") for x in type(inner).__mro__)
        if is_theirs and "_physics" in vars(inner):
            break
    return inner


def choose_backend() -> None:
    """Make it draw with what `MUJOCO_GL` names now. It reads that only as it is imported."""
    backends = importlib.import_module("dm_control._render")
    if os.environ["MUJOCO_GL"] != backends.BACKEND:
        importlib.reload(backends)


class ComposerClock:
    """The time limit of a `composer.Environment`, which is in seconds, counted in steps."""

    def __init__(self, env: Any) -> None:
        self._env = env

    @property
    def _step_count(self) -> int:
        return round(self._env.physics.time() / self._env.control_timestep())

    @property
    def _step_limit(self) -> float:
        seconds, substep = self._env._time_limit, self._env.physics.timestep()
        if (substeps := seconds / substep) < _MOST_SUBSTEPS:
            # MuJoCo's time is a running sum, whose rounding can make an episode one step longer.
            times = np.full(math.ceil(substeps) + 1, substep).cumsum()
            substeps = int(np.searchsorted(times, seconds)) + 1
        return substeps / round(self._env.control_timestep() / substep)

    @_step_limit.setter
    def _step_limit(self, steps: float) -> None:
        self._env._time_limit = (steps - 0.5) * self._env.control_timestep()
