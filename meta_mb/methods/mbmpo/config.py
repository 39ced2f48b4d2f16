"""The hyperparameters and presets of MB-MPO."""

from dataclasses import dataclass

from meta_mb.core.settings import (
    AdaptationSettings,
    CollectSettings,
    ModelGradientSettings,
    TRPOMAMLSettings,
    section,
    setting,
)
from meta_mb.core.settings.presets import (
    FROM_RESETS,
    GLOROT_POLICY,
    PLAIN_MODEL,
    TRUST_REGION,
    WHOLE_RETURNS,
    Changes,
)


@dataclass(frozen=True)
class MetaCollectSettings(CollectSettings):
    """Real episodes, of a policy before and after it adapts."""

    unadapted_share: float = setting(
        0.2, "fraction of episodes run before adaptation; the rest run after", least=0, most=1
    )


@dataclass(frozen=True)
class MBMPOSettings(ModelGradientSettings):
    steps_held = "improve.tasks adaptation.rollouts adaptation.steps improve.horizon|horizon"

    collect: MetaCollectSettings = section(MetaCollectSettings)
    adaptation: AdaptationSettings = section(AdaptationSettings, step_size=0.001, rollouts=5)
    algo: TRPOMAMLSettings = section(TRPOMAMLSettings)


PAPER: Changes = {
    "total_steps": 200_000,
    "policy": GLOROT_POLICY | {"hidden_sizes": (32, 32)},
    "collect": {"episodes": 20, "unadapted_share": 0},
    "model": PLAIN_MODEL
    | {"hidden_sizes": (512, 512), "holdout_share": 0.2, "batch_size": 256, "max_epochs": 50}
    | {"buffer_size": 200_000},
    "improve": {"steps": 30, "tasks": 20, "rollouts": 50} | FROM_RESETS,
    "adaptation": {"step_size": 0.001, "rollouts": 50},
    "advantages": WHOLE_RETURNS,
    "algo": TRUST_REGION | {"exact_fisher": True},
}
