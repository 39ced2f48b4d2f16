"""The preset `paper` of each method: its published settings, as far as ours can express them.

docs/presets.md names the sources. Each method's page lists the departures that remain.
"""

from typing import Any

Changes = dict[str, Any]


def _with(base: Changes, **sections: Any) -> Changes:
    merged = {k: base.get(k, {}) | x if isinstance(x, dict) else x for k, x in sections.items()}
    return base | merged


_UNIT_NOISE = {"init_log_std": 0, "min_log_std": -13.8, "observation_scaling": "none"}
_WHOLE_RETURNS = {"discount": 0.99, "gae_lambda": 1}
_TRUST_REGION = {"max_kl": 0.01, "damping": 1e-5, "max_backtracks": 15, "fisher_samples": 10**6}
_CONSTANT_RATE = {"schedule": "constant", "max_gradient_norm": None}
_ADAM_FIT = {"recent_share": 0, "learning_rate": 1e-3, "final_learning_rate": 1e-3}
_PLAIN_MODEL = _ADAM_FIT | {"activation": "relu", "probabilistic": False, "noise": 0}
_GAUSSIAN_MODEL = _ADAM_FIT | {"hidden_sizes": (200,) * 4, "activation": "silu"}

MBMPO: Changes = {
    "total_steps": 200_000,
    "policy": _UNIT_NOISE | {"hidden_sizes": (32, 32)},
    "collect": {"episodes": 20, "unadapted_share": 0},
    "model": _PLAIN_MODEL
    | {"hidden_sizes": (512, 512), "holdout_share": 0.2, "batch_size": 256, "max_epochs": 50},
    "improve": {"steps": 30, "tasks": 20, "rollouts": 50, "rivals": 0},
    "adaptation": {"step_size": 0.001, "rollouts": 50},
    "advantages": _WHOLE_RETURNS,
    "algo": _TRUST_REGION | {"exact_fisher": True},
}
_ENSEMBLE_GRADIENT: Changes = {
    "total_steps": 200_000,
    "policy": _UNIT_NOISE | {"hidden_sizes": (32, 32)},
    "collect": {"episodes": 30},
    "model": _PLAIN_MODEL
    | {"hidden_sizes": (1024, 1024), "batch_size": 1000, "epoch_steps": 30}
    | {"max_epochs": 200, "patience": 25},
    "improve": {"steps": 50, "tasks": 1, "rollouts": 500, "rivals": 0},
    "advantages": {"discount": 1, "gae_lambda": 1},
}
METRPO = _with(_ENSEMBLE_GRADIENT, algo=_TRUST_REGION)
MEPPO = _with(
    _ENSEMBLE_GRADIENT,
    policy={"hidden_sizes": (64, 64)},
    collect={"episodes": 10},
    model={"hidden_sizes": (512,) * 3, "batch_size": 256, "holdout_share": 0.2, "patience": 3},
    improve={"rollouts": 50},
    advantages=_WHOLE_RETURNS,
    algo={"learning_rate": 1e-3, "clip": 0.3, "epochs": 5},
)
MB_ARS: Changes = {
    "policy": {"hidden_sizes": (64, 64), "output_scale": 0, "observation_scaling": "none"},
    "collect": {"episodes": 5},
    "model": _PLAIN_MODEL | {"hidden_sizes": (500,) * 3},
    "improve": {"steps": 20},
    "algo": {"directions": 4, "top_share": 1, "episodes": 1, "step_size": 0.001, "noise": 0.03},
}
MBPO: Changes = {
    "total_steps": 400_000,
    "policy": {"hidden_sizes": (256, 256)},
    "sampling": {"segment": 250},
    "replay": {"warm_up": 5000, "updates_per_step": 40},
    "model": _GAUSSIAN_MODEL
    | {"reward": "learned", "batch_size": 256, "holdout_share": 0.2, "buffer_size": 400_000}
    | {"max_epochs": 50, "patience": 5},
    "branching": {"rollouts": 10, "final_length": None, "capacity": 400_000},
    "algo": {"hidden_sizes": (256, 256), "learning_rate": 3e-4, "target_entropy": -0.5},
}
SVG: Changes = {
    "total_steps": 200_000,
    "policy": {"hidden_sizes": (100, 100), "init_log_std": 0},
    "sampling": {"segment": 4000, "reward_scaling": False},
    "replay": {"capacity": 25_000, "minibatch_size": 64, "updates_per_step": 62 / 4000},
    "model": _ADAM_FIT | {"hidden_sizes": (500, 500)},
    "algo": {"hidden_sizes": (400, 200), "learning_rate": 1e-4, "value_rate": 5e-4}
    | {"discount": 0.99, "kl_weight": 1e-3},
}
PETS: Changes = {
    "total_steps": 300_000,
    "model": _GAUSSIAN_MODEL | {"batch_size": 32, "epoch_steps": 1000, "buffer_size": 300_000},
    "planner": {"horizon": 30, "samples": 500, "particles": 20, "rounds": 5}
    | {"spread": 0.5, "smoothness": 0},
}
RS: Changes = {
    "total_steps": 200_000,
    "collect": {"episodes": 9},
    "model": _PLAIN_MODEL | {"members": 1, "hidden_sizes": (500, 500), "batch_size": 512},
    "planner": {"horizon": 20, "samples": 1000, "particles": 1},
}

_META: Changes = {
    "total_steps": 160_000_000,
    "policy": _UNIT_NOISE | {"hidden_sizes": (64, 64)},
    "tasks": {"count": 40, "episodes": 20},
    "adaptation": {"step_size": 0.1},
    "advantages": _WHOLE_RETURNS,
}
MAML = _with(_META, algo=_TRUST_REGION)
PROMP = _with(_META, algo={"learning_rate": 1e-3, "epochs": 5, "clip": 0.3})
VPG_MAML = _with(_META, algo={"learning_rate": 1e-3})
RL2: Changes = {
    "total_steps": 40_000_000,
    "policy": _UNIT_NOISE | {"cell": "lstm", "cell_size": 64, "hidden_sizes": ()},
    "trials": {"count": 100, "groups": 1, "reward_scaling": False},
    "advantages": _WHOLE_RETURNS,
    "value": {"kind": "linear"},
    "algo": _CONSTANT_RATE | {"learning_rate": 1e-3, "epochs": 5, "minibatch_size": None},
}

VPG: Changes = {
    "total_steps": 25_000_000,
    "policy": _UNIT_NOISE | {"hidden_sizes": (100, 50, 25)},
    "sampling": {"copies": 100, "segment": None, "reward_scaling": False},
    "advantages": _WHOLE_RETURNS,
    "value": {"kind": "linear"},
    "algo": {"learning_rate": 5e-3},
}
TRPO: Changes = {
    "total_steps": 10_000_000,
    "policy": _UNIT_NOISE | {"hidden_sizes": (30,)},
    "sampling": {"copies": 50, "segment": 1000, "reward_scaling": False},
    "advantages": _WHOLE_RETURNS,
    "algo": {"max_kl": 0.01, "fisher_samples": 5000},
}
PPO: Changes = {
    "policy": {"init_log_std": 0, "min_log_std": -13.8},
    "sampling": {"copies": 1, "segment": 2048},
    "value": {"learning_rate": 3e-4, "minibatch_size": 64},
    "algo": _CONSTANT_RATE | {"learning_rate": 3e-4, "minibatch_size": 64},
}
A2C: Changes = {
    "sampling": {"segment": 5},
    "value": {"kind": "head"},
    "algo": {"entropy_weight": 0.01},
}
SAC: Changes = {
    "total_steps": 1_000_000,
    "policy": {"hidden_sizes": (256, 256)},
    "sampling": {"segment": 1, "rounds": 1000},
    "algo": {"hidden_sizes": (256, 256), "learning_rate": 3e-4},
}
ARS: Changes = {
    "total_steps": 12_000_000,
    "algo": {"step_size": 0.02, "noise": 0.03, "directions": 32, "top_share": 0.125},
}
ES: Changes = {
    "total_steps": 100_000_000,
    "policy": {"hidden_sizes": (64, 64)},
    "algo": {"directions": 500, "noise": 0.02, "step_size": 0.01},
}

CURRICULUM: Changes = {
    "total_steps": 100_000_000,
    "policy": {"cell": "lstm"},
    "sampling": {"copies": 200, "segment": None, "reward_scaling": False},
    "advantages": _WHOLE_RETURNS,
    "curriculum": {"earlier_share": 0.1, "success": 0.9, "agreement": 0, "student_success": 0.9},
    "advice": {"dropout": 0, "disagreement_cost": 0.001},
    "distillation": {"target": "policy"},
}
GAIL: Changes = {
    "total_steps": 25_000_000,
    "policy": _UNIT_NOISE | {"hidden_sizes": (100, 100)},
    "sampling": {"copies": 50, "segment": 1000, "reward_scaling": False},
    "advantages": {"discount": 0.995, "gae_lambda": 0.97},
    "value": {"hidden_sizes": (100, 100)},
    "discriminator": {"hidden_sizes": (100, 100), "penalty_weight": 0},
}

EFFICIENTZERO: Changes = {
    "total_steps": 200_000,
    "policy": {
        "action_repeat": 2,
        "hidden_sizes": (256, 256),
        "latent_size": 128,
        "bins": 51,
        "reward_limit": 2,
    },
    "search": {"candidates": 16, "wide_share": 0.75, "temperature_steps": 200_000},
    "replay": {
        "warm_up": 4000,
        "updates_per_step": 0.5,
        "minibatch_size": 256,
        "priority_power": 1,
        "correction_power": 1,
        "refresh_every": 100,
    },
    "algo": _CONSTANT_RATE
    | {
        "learning_rate": 3e-4,
        "discount": 0.994,
        "reward_scaling": False,
        "target_every": 200,
        "reanalysed": 256 * 6,
        "search_values_after": 40_000,
        "entropy_weight": 0.05,
    },
}
DREAMER: Changes = {
    "total_steps": 500_000,
    "policy": {
        "action_repeat": 2,
        "hidden_sizes": (512, 512),
        "memory_size": 512,
        "groups": 32,
        "classes": 32,
        "channels": (64, 128, 256),
        "bins": 255,
        "reward_limit": 4.85e8,
        "value_limit": 4.85e8,
        "observation_scaling": "none",
    },
    "replay": {"capacity": 500_000, "updates_per_step": 0.25, "block": 256},
    "algo": _CONSTANT_RATE
    | {
        "learning_rate": 1e-4,
        "actor_rate_share": 0.3,
        "discount": 0.997,
        "reward_scaling": False,
        "sequence_length": 63,
        "first_memory": "empty",
        "vector_weight": 1,
        "start_every": 1,
    },
}
