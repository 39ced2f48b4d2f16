"""The hyperparameters and presets of ME-TRPO and ME-PPO."""

from dataclasses import dataclass

from meta_mb.core.settings import ModelGradientSettings, PPOSettings, TRPOSettings, section
from meta_mb.core.settings.presets import (
    FROM_RESETS,
    GLOROT_POLICY,
    PLAIN_MODEL,
    TRUST_REGION,
    WHOLE_RETURNS,
    Changes,
    amended,
)


@dataclass(frozen=True)
class METRPOSettings(ModelGradientSettings):
    algo: TRPOSettings = section(TRPOSettings)


@dataclass(frozen=True)
class MEPPOSettings(ModelGradientSettings):
    algo: PPOSettings = section(PPOSettings, learning_rate=3e-3)


_ENSEMBLE_GRADIENT: Changes = {
    "total_steps": 200_000,
    "policy": GLOROT_POLICY | {"hidden_sizes": (32, 32)},
    "collect": {"episodes": 30},
    "model": PLAIN_MODEL
    | {"hidden_sizes": (1024, 1024), "batch_size": 1000, "epoch_steps": 30}
    | {"max_epochs": 200, "patience": 25, "holdout_share": 1 / 3, "buffer_size": 300_000},
    "improve": {"steps": 50, "tasks": 1, "rollouts": 500} | FROM_RESETS,
    "advantages": {"discount": 1, "gae_lambda": 1},
}

METRPO_PAPER = amended(_ENSEMBLE_GRADIENT, algo=TRUST_REGION)

MEPPO_PAPER = amended(
    _ENSEMBLE_GRADIENT,
    policy={"hidden_sizes": (64, 64)},
    collect={"episodes": 10},
    model={"hidden_sizes": (512,) * 3, "batch_size": 256, "holdout_share": 0.2, "patience": 3}
    | {"buffer_size": 25_000},
    improve={"rollouts": 50},
    advantages=WHOLE_RETURNS,
    algo={"learning_rate": 1e-3, "clip": 0.3, "epochs": 5},
)
