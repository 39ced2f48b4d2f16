"""Presets: changes to the default settings that suit a kind of task."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from meta_mb.core.layout import image_of
from meta_mb.core.settings.latent import LatentRunSettings
from meta_mb.core.settings.model_based import ModelBasedSettings
from meta_mb.core.settings.model_free import SACRunSettings
from meta_mb.core.settings.runs import RunSettings
from meta_mb.core.spec import EnvSpec

Presets = Mapping[str, Mapping[str, Any]]

_SMALL_OBSERVATION, _LARGE_OBSERVATION = 6, 100

_SMALL_MODEL_BASED = {
    "policy": {"init_log_std": -0.5},
    "collect": {"episodes": 5},
    "model": {"hidden_sizes": (64, 64)},
    "improve": {"steps": 20, "rivals": 0, "recent_start_share": 0.5},
    "advantages": {"gae_lambda": 1.0},
}
MODEL_BASED_PPO: Presets = {"default": {}, "small": _SMALL_MODEL_BASED}
_SMALL_TRPO = _SMALL_MODEL_BASED | {"algo": {"max_kl": 0.01}}
MODEL_BASED_TRPO: Presets = {
    "default": {},
    "small": _SMALL_TRPO,
    "settling": _SMALL_TRPO
    | {
        "policy": {"init_log_std": -0.5, "min_log_std": -3},
        "improve": {
            "steps": 40,
            "rivals": 0,
            "horizon": 80,
            "rollouts": 50,
            "recent_start_share": 0.2,
        },
        "advantages": {"gae_lambda": 0.8},
    },
    "swinging": {
        "policy": {"init_log_std": 0, "min_log_std": -0.3},
        "model": {"hidden_sizes": (64, 64, 64)},
        "improve": {"rivals": 0, "horizon": 80, "rollouts": 50, "recent_start_share": 0.5},
        "advantages": {"discount": 0.97, "gae_lambda": 0.8},
    },
    "precise": {"policy": {"init_log_std": -1.6, "min_log_std": -3}},
    "farsighted": {
        "policy": {"init_log_std": 0, "min_log_std": -0.7},
        "model": {"noise": 0, "hidden_sizes": (128, 128)},
        # Over so long a view, the first models' errors would lead many steps into a dead end.
        "improve": {
            "steps": 2,
            "final_steps": 18,
            "ramp_iterations": 12,
            "rollouts": 10,
            "rivals": 0,
        },
        "advantages": {"discount": 0.997, "gae_lambda": 0.98},
    },
    "recovering": {
        "policy": {"init_log_std": -1.2, "min_log_std": -2},
        # Rollouts from resets all end at the same point, and the robot learns to dive for it.
        "improve": {"horizon": 250, "recent_start_share": 0.95, "rivals": 0},
    },
}
_SMALL_MODEL = {"model": {"hidden_sizes": (64, 64)}}
MB_ARS: Presets = {
    "default": {},
    "small": {x: _SMALL_MODEL_BASED[x] for x in ("collect", "model")}
    | {"improve": {"recent_start_share": 0.5}},
}
SMALL_MODEL: Presets = {"default": {}, "small": _SMALL_MODEL}
MBPO: Presets = {
    "default": {},
    "small": _SMALL_MODEL | {x: {"hidden_sizes": (64, 64)} for x in ("policy", "algo")},
}


def _falling(rate: float, steps: int) -> dict[str, Any]:
    return {"learning_rate": rate, "schedule": "linear", "schedule_steps": steps}


_SMALL_META = {
    "total_steps": 4_000_000,
    "policy": {"hidden_sizes": (32, 32), "init_log_std": -0.2, "min_log_std": -0.4},
    "tasks": {"count": 40, "episodes": 5},
    "adaptation": {"step_size": 0.1, "learn_step_sizes": True, "rollouts": 20},
    "advantages": {"gae_lambda": 0.8},
}
# Many observations make the inner gradient noisy: it gets more episodes and a shorter view.
_LARGE_META = {
    "total_steps": 2_000_000,
    "policy": {"hidden_sizes": (64, 64), "init_log_std": -1.2},
    "tasks": {"count": 4, "episodes": 10},
    "adaptation": {"step_size": 0.3, "rollouts": 20},
    "advantages": {"discount": 0.97, "gae_lambda": 0.9},
}
MAML: Presets = {
    "default": {},
    "small": _SMALL_META | {"algo": {"max_kl": 0.005, "damping": 0.1}},
    "large": _LARGE_META,
}
PROMP: Presets = {
    "default": {},
    "small": _SMALL_META | {"total_steps": 8_000_000, "algo": {"learning_rate": 2e-3}},
    "large": _LARGE_META | {"algo": {"epochs": 10, "learning_rate": 1e-3}},
}
# One Adam step an iteration needs more iterations, and DiCE's noise needs more still.
VPG_MAML: Presets = {
    "default": {},
    "small": _SMALL_META | {"total_steps": 12_000_000, "algo": _falling(4e-3, 12_000_000)},
    "large": _LARGE_META,
}
# With λ below 1, DiCE's second derivative is biased enough to lead the policy astray.
_WHOLE_RETURNS = {"advantages": {"gae_lambda": 1.0}}
DICE_MAML: Presets = {
    "default": {},
    "small": _SMALL_META
    | _WHOLE_RETURNS
    | {"total_steps": 30_000_000, "algo": _falling(2.5e-3, 30_000_000)},
    "large": _LARGE_META | _WHOLE_RETURNS,
}

RL2: Presets = {
    "default": {},
    "small": {
        "policy": {
            "cell_size": 32,
            "hidden_sizes": (32,),
            "init_log_std": -1.2,
            "min_log_std": -1.5,
        },
        "trials": {"count": 64, "least_noisy_share": 0.02},
        "advantages": {"discount": 0.97, "gae_lambda": 0.8},
        "algo": {"learning_rate": 3e-3},
    },
}

# Small tasks are often not linear, and gain more from many steps than from exact ones.
_SMALL_SEARCH = {"policy": {"hidden_sizes": (16,), "activation": "relu", "output_scale": 1}}
ARS: Presets = {
    "default": {},
    "small": _SMALL_SEARCH
    | {"algo": {"directions": 4, "top_share": 0.25, "noise": 0.1, "step_size": 0.03}},
}
ES: Presets = {"default": {}, "small": _SMALL_SEARCH | {"algo": {"directions": 4, "noise": 0.1}}}

# DeepMind Control's steps are so short that four of them make one decision.
_CONTROL = {
    "total_steps": 100_000,
    "policy": {"action_repeat": 4},
    "sampling": {"segment": 40},
    "replay": {"warm_up": 4000, "updates_per_step": 0.1},
}
EFFICIENTZERO: Presets = {
    "default": {},
    # Values weigh more in the search, or the policy stays wide and pays for its large actions.
    "control": _CONTROL
    | {"search": {"temperature_steps": 80_000, "value_scale": 0.4}, "algo": {"discount": 0.98}},
}
DREAMER: Presets = {
    "default": {},
    "control": _CONTROL | {"algo": {"discount": 0.98, "entropy_weight": 3e-3}},
    "images": {
        "total_steps": 45_000,
        # With fewer groups, the first object to be drawn takes them all for thousands of updates.
        "policy": {
            "observation_scaling": "none",
            "hidden_sizes": (256,),
            "memory_size": 128,
            "groups": 32,
            "classes": 4,
        },
        "replay": {"capacity": 50_000, "updates_per_step": 0.2, "minibatch_size": 12},
        "algo": {
            "sequence_length": 7,
            # A stored memory already knows what stands still, so the encoder would not learn it.
            "first_memory": "empty",
            "horizon": 8,
            "start_every": 3,
            "discount": 0.97,
            "entropy_weight": 3e-3,
        },
    },
}


def situational(settings: RunSettings) -> Iterator[Mapping[str, Any]]:
    """Changes to a preset that suit other settings. The user's own settings still win."""
    if settings.env_instances == 1 or settings.real_time:
        yield {"workers": {"least_learning": 0, "queue_size": 256}}  # a robot does not wait
    if settings.env_instances == 1:
        yield {"record": True}  # its steps cannot be made again
    if settings.env_instances == 1 and hasattr(settings, "sampling"):
        yield {"sampling": {"segment": None, "rounds": 1}}  # and never pauses within an episode
    if settings.runs_freely and isinstance(settings, SACRunSettings):
        yield {"replay": {"priority_power": 0.6, "n_steps": 3}}  # as in Ape-X
    if isinstance(settings, LatentRunSettings):
        policy, algo = vars(settings)["policy"], vars(settings)["algo"]
        if algo.reward_scaling and 0 < (1 - algo.discount) * policy.value_limit < 1:
            yield {
                "policy": {"value_limit": math.ceil(1 / (1 - algo.discount))}
            }  # or it would clip
    if isinstance(settings, ModelBasedSettings) and settings.model.cell != "none":
        yield {"improve": {"recent_start_share": 0}}  # a rollout begins with an empty memory


def suited_preset(presets: Presets, spec: EnvSpec, env_id: str | None) -> str:
    """The preset for a run that names none, chosen by the kind and number of observations."""
    if "images" in presets and image_of(spec.layout):
        return "images"
    if "control" in presets and "dm_control/" in (env_id or ""):
        return "control"
    size = spec.observation_size
    name = "small" if size <= _SMALL_OBSERVATION else "large" if size >= _LARGE_OBSERVATION else ""
    return name if name in presets else "default"
