"""Settings: frozen dataclasses that check their own values."""

from meta_mb.core.settings.runs import (
    MBMPOSettings,
    MEPPOSettings,
    METRPOSettings,
    ModelBasedSettings,
    RunSettings,
)
from meta_mb.core.settings.schema import Section, setting
from meta_mb.core.settings.sections import (
    AdaptationSettings,
    AdvantageSettings,
    CollectSettings,
    ImproveSettings,
    MetaCollectSettings,
    ModelSettings,
    PolicySettings,
    PPOSettings,
    SnapshotSettings,
    TRPOMAMLSettings,
    TRPOSettings,
)

__all__ = [
    "AdaptationSettings",
    "AdvantageSettings",
    "CollectSettings",
    "ImproveSettings",
    "MBMPOSettings",
    "MEPPOSettings",
    "METRPOSettings",
    "MetaCollectSettings",
    "ModelBasedSettings",
    "ModelSettings",
    "PPOSettings",
    "PolicySettings",
    "RunSettings",
    "Section",
    "SnapshotSettings",
    "TRPOMAMLSettings",
    "TRPOSettings",
    "setting",
]
