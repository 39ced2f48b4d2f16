"""Presets: changes to the default settings that suit a kind of task."""

from collections.abc import Mapping
from typing import Any

from meta_mb.core.spec import EnvSpec

Presets = Mapping[str, Mapping[str, Any]]

_SMALL_OBSERVATION = 6

_SMALL_MODEL_BASED = {
    "policy": {"init_log_std": -0.5},
    "collect": {"episodes": 5},
    "model": {"hidden_sizes": (64, 64)},
    "improve": {"steps": 20, "rivals": 0, "recent_start_share": 0.5},
    "advantages": {"gae_lambda": 1.0},
}
MODEL_BASED_PPO: Presets = {"default": {}, "small": _SMALL_MODEL_BASED}
MODEL_BASED_TRPO: Presets = {
    "default": {},
    "small": _SMALL_MODEL_BASED | {"algo": {"max_kl": 0.01}},
}

GRADIENT_META: Presets = {
    "default": {},
    "small": {"total_steps": 4_000_000, "tasks": {"count": 20}},
}

RL2: Presets = {"default": {}}


def suited_preset(presets: Presets, spec: EnvSpec) -> str:
    """The preset for a run that names none: `small` for tasks with few observations."""
    small = "small" in presets and spec.observation_size <= _SMALL_OBSERVATION
    return "small" if small else "default"
