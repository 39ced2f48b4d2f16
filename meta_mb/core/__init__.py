"""Data types, seeds, errors, settings and the registry of methods."""

from meta_mb.core.arrays import Metrics, Params, Tree
from meta_mb.core.errors import Interrupted, MetaMBError, RunError, UserError
from meta_mb.core.registry import METHODS, Method
from meta_mb.core.spec import EnvSpec
from meta_mb.core.trajectories import Trajectories

__all__ = [
    "METHODS",
    "EnvSpec",
    "Interrupted",
    "MetaMBError",
    "Method",
    "Metrics",
    "Params",
    "RunError",
    "Trajectories",
    "Tree",
    "UserError",
]
