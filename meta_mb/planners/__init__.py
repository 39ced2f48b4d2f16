"""Policies that choose each action by searching in a model."""

from meta_mb.planners.efficientzero import EfficientZeroPolicy
from meta_mb.planners.planner import Planner
from meta_mb.planners.search import CEM, MPPI, RandomShooting, Search
from meta_mb.planners.tree import GumbelSearch

__all__ = [
    "CEM",
    "MPPI",
    "EfficientZeroPolicy",
    "GumbelSearch",
    "Planner",
    "RandomShooting",
    "Search",
]
