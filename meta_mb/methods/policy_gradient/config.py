"""The hyperparameters and presets of VPG, A2C, TRPO and PPO."""

from dataclasses import dataclass

from meta_mb.core.settings import (
    AdvantageSettings,
    PolicyGradientSettings,
    SamplingSettings,
    TRPOSettings,
    ValueSettings,
    VPGSettings,
    section,
)
from meta_mb.core.settings.presets import (
    ATARI,
    CONSTANT_RATE,
    GLOROT_POLICY,
    RAW_REWARDS,
    UNIT_NOISE,
    WHOLE_RETURNS,
    Changes,
)


@dataclass(frozen=True)
class VPGRunSettings(PolicyGradientSettings):
    algo: VPGSettings = section(VPGSettings, learning_rate=3e-3)


@dataclass(frozen=True)
class A2CSettings(PolicyGradientSettings):
    sampling: SamplingSettings = section(SamplingSettings, segment=16, rounds=16)
    advantages: AdvantageSettings = section(AdvantageSettings, gae_lambda=1, normalize=False)
    value: ValueSettings = section(ValueSettings, epochs=1, minibatch_size=None)
    algo: VPGSettings = section(
        VPGSettings, learning_rate=7e-4, momentum=0, max_gradient_norm=0.5, schedule="linear"
    )


@dataclass(frozen=True)
class TRPORunSettings(PolicyGradientSettings):
    sampling: SamplingSettings = section(SamplingSettings, segment=256)
    advantages: AdvantageSettings = section(AdvantageSettings, discount=0.995)
    algo: TRPOSettings = section(TRPOSettings, max_kl=0.01, damping=0.1, fisher_samples=1024)


PPO_ATARI: Changes = ATARI | {
    "sampling": {"copies": 8},
    "algo": {"minibatch_size": 128, "schedule_steps": 10_000_000},
}

VPG_PAPER: Changes = {
    "total_steps": 25_000_000,
    "policy": GLOROT_POLICY | {"hidden_sizes": (100, 50, 25)},
    "sampling": RAW_REWARDS | {"copies": 100, "segment": None},
    "advantages": WHOLE_RETURNS,
    "value": {"kind": "linear"},
    "algo": {"learning_rate": 5e-3},
}

TRPO_PAPER: Changes = {
    "total_steps": 10_000_000,
    "policy": UNIT_NOISE | {"hidden_sizes": (30,)},
    "sampling": RAW_REWARDS | {"copies": 50, "segment": 1000},
    "advantages": WHOLE_RETURNS,
    "algo": {"max_kl": 0.01, "fisher_samples": 5000},
}

PPO_PAPER: Changes = {
    "policy": UNIT_NOISE | {"observation_scaling": "running"},
    "sampling": RAW_REWARDS | {"copies": 1, "segment": 2048},
    "value": {"learning_rate": 3e-4, "minibatch_size": 64},
    "algo": CONSTANT_RATE | {"learning_rate": 3e-4, "minibatch_size": 64},
}

A2C_PAPER: Changes = {
    "policy": UNIT_NOISE,
    "sampling": RAW_REWARDS | {"segment": 5},
    "value": {"kind": "head"},
    "algo": {"entropy_weight": 0.01, "final_rate_share": 0, "max_gradient_norm": None},
}
