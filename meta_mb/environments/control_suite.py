"""The DeepMind Control Suite, whose ids Shimmy registers as `dm_control/DOMAIN-TASK-v0`."""

import importlib
import math
import warnings
from typing import Any

import gymnasium as gym

from meta_mb.core import UserError

NAMESPACE = "dm_control/"


def register() -> None:
    try:
        with warnings.catch_warnings(action="ignore"):  # of a missing display
            for name in ("dm_control.suite", "shimmy"):
                importlib.import_module(name)
    except ImportError as error:
        raise UserError(
            "DeepMind Control is not installed; install it with: pip install 'meta-mb[dm-control]'"
        ) from error


def take_step_limit(env: gym.Env[Any, Any]) -> int | None:
    """A task of the suite keeps its time limit inside. This switches that off, and gives it."""
    inner: Any = getattr(env.unwrapped, "_env", None)
    if not type(inner).__module__.startswith("dm_control."):
        return None
    limit, inner._step_limit = getattr(inner, "_step_limit", math.inf), math.inf
    return None if limit == math.inf else math.ceil(limit)
