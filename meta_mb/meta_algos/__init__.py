"""Adaptation by gradient steps, and the updates that learn through it."""

from meta_mb.meta_algos.adaptation import Adaptation, MetaAlgo
from meta_mb.meta_algos.trpo_maml import TRPOMAML

__all__ = ["TRPOMAML", "Adaptation", "MetaAlgo"]
