"""Presets: changes to the default settings that suit a kind of task."""

from collections.abc import Mapping
from typing import Any

from meta_mb.core.spec import EnvSpec

Presets = Mapping[str, Mapping[str, Any]]

_SMALL_OBSERVATION = 6

MODEL_BASED: Presets = {
    "default": {},
    "small": {
        "policy": {"init_log_std": -0.5},
        "collect": {"episodes": 5},
        "model": {"hidden_sizes": (64, 64)},
        "improve": {"steps": 20, "rivals": 0, "recent_start_share": 0.5},
    },
}


def suited_preset(presets: Presets, spec: EnvSpec) -> str:
    """The preset for a run that names none: `small` for tasks with few observations."""
    small = "small" in presets and spec.observation_size <= _SMALL_OBSERVATION
    return "small" if small else "default"
