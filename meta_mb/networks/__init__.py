"""Layers, as functions of explicit parameters and an array namespace."""

from meta_mb.networks.mlp import MLP

__all__ = ["MLP"]
