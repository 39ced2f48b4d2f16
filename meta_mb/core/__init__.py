"""Data types, seeds, errors, settings and the registry of methods."""

from meta_mb.core.arrays import Metrics, Params, Tree
from meta_mb.core.errors import Interrupted, MetaMBError, RunError, UserError
from meta_mb.core.method import Method, Recommendation
from meta_mb.core.registry import METHODS
from meta_mb.core.spec import EnvSpec
from meta_mb.core.trajectories import Trajectories
