"""Policies that choose each action by searching in a model."""

from meta_mb.planners.planner import Planner
from meta_mb.planners.search import CEM, MPPI, RandomShooting, Search

__all__ = ["CEM", "MPPI", "Planner", "RandomShooting", "Search"]
