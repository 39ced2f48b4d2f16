"""Learned models of the environment."""

from meta_mb.dynamics.ensemble import DynamicsEnsemble
from meta_mb.dynamics.learner import EnsembleLearner
from meta_mb.dynamics.model import DynamicsModel
from meta_mb.dynamics.recurrent import RecurrentEnsemble, build_model

__all__ = [
    "DynamicsEnsemble",
    "DynamicsModel",
    "EnsembleLearner",
    "RecurrentEnsemble",
    "build_model",
]
