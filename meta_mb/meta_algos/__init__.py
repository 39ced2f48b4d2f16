"""Adaptation by gradient steps, and the updates that learn through it."""

from meta_mb.meta_algos.adaptation import Adaptation
from meta_mb.meta_algos.maml import EMAML, TRPOMAML, VPGMAML
from meta_mb.meta_algos.meta_algo import MetaAlgo
from meta_mb.meta_algos.promp import ProMP

__all__ = ["EMAML", "TRPOMAML", "VPGMAML", "Adaptation", "MetaAlgo", "ProMP"]
