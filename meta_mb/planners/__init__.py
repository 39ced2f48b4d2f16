"""Policies that choose each action by searching in a model."""

from meta_mb.planners.planner import Planner
from meta_mb.planners.search import CEM, MPPI, RandomShooting, Search
from meta_mb.planners.tree import GumbelSearch
from meta_mb.planners.zero import ZeroPolicy

__all__ = ["CEM", "MPPI", "GumbelSearch", "Planner", "RandomShooting", "Search", "ZeroPolicy"]
