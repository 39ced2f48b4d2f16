"""Estimates of a state's value, which take variance out of policy gradients."""

from meta_mb.baselines.linear import Baseline, LinearBaseline

__all__ = ["Baseline", "LinearBaseline"]
