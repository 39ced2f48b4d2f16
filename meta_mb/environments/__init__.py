"""Making, checking and batching Gymnasium environments."""

from meta_mb.environments.environment import EnvFactory, Environment

__all__ = ["EnvFactory", "Environment"]
