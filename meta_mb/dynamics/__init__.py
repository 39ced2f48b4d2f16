"""Learned models of the environment."""

from meta_mb.dynamics.model import DynamicsModel
