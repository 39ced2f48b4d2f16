"""Policies: functions of explicit parameters, an observation and noise."""

from meta_mb.policies.gaussian import GaussianMLPPolicy
from meta_mb.policies.policy import Policy

__all__ = ["GaussianMLPPolicy", "Policy"]
