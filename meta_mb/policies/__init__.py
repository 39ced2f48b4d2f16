"""Policies: functions of explicit parameters, an observation, a recurrent state and noise."""

from meta_mb.policies.policy import Policy
