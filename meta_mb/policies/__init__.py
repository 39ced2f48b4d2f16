"""Policies: functions of explicit parameters, an observation, a recurrent state and noise."""

from meta_mb.policies.advised import AdvisedPolicy
from meta_mb.policies.dreaming import DreamerPolicy
from meta_mb.policies.feedforward import CategoricalMLPPolicy, GaussianMLPPolicy
from meta_mb.policies.latent import LatentPolicy
from meta_mb.policies.policy import Policy
from meta_mb.policies.recurrent import RecurrentPolicy, build_policy

__all__ = [
    "AdvisedPolicy",
    "CategoricalMLPPolicy",
    "DreamerPolicy",
    "GaussianMLPPolicy",
    "LatentPolicy",
    "Policy",
    "RecurrentPolicy",
    "build_policy",
]
