"""Learned models of the environment."""

from meta_mb.dynamics.ensemble import DynamicsEnsemble
from meta_mb.dynamics.learner import EnsembleLearner
from meta_mb.dynamics.model import DynamicsModel

__all__ = ["DynamicsEnsemble", "DynamicsModel", "EnsembleLearner"]
