"""Adaptation by gradient steps, and updates that learn through it."""

from meta_mb.meta_algos.adaptation import Adaptation
from meta_mb.meta_algos.meta_algo import MetaAlgo
