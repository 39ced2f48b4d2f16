"""Hyperparameters: frozen dataclasses that check their own values.

These are the sections that several methods share. A default is stated once: here, or in the
`config.py` of the one method that has it.
"""

from meta_mb.core.settings.execution import RobotSettings, WorkerSettings
from meta_mb.core.settings.imagination import (
    GradientImproveSettings,
    ImproveSettings,
    PlannerSettings,
    RefiningSettings,
)
from meta_mb.core.settings.latent import LatentRunSettings, LatentSettings, SequenceAlgoSettings
from meta_mb.core.settings.levels import AdviceSettings, LevelSettings
from meta_mb.core.settings.model_based import (
    EnsembleRunSettings,
    EpisodicSettings,
    ModelBasedSettings,
    ModelGradientSettings,
    ModelReplaySettings,
)
from meta_mb.core.settings.model_free import (
    PolicyGradientSettings,
    PPORunSettings,
    ReplayRunSettings,
)
from meta_mb.core.settings.networks import ModelSettings, PolicySettings
from meta_mb.core.settings.offline import OfflineSettings
from meta_mb.core.settings.runs import (
    EvaluationSettings,
    PolicyRunSettings,
    RunSettings,
    SegmentRunSettings,
    SnapshotSettings,
    step_budget,
)
from meta_mb.core.settings.sampling import (
    BufferSettings,
    CollectSettings,
    ReplaySettings,
    SamplingSettings,
    SegmentSettings,
    SequenceReplaySettings,
)
from meta_mb.core.settings.schema import Section, section, setting
from meta_mb.core.settings.step_limits import StepLimits
from meta_mb.core.settings.updates import (
    AdamSettings,
    AdaptationSettings,
    AdvantageSettings,
    ARSSettings,
    ClipSettings,
    DiscountSettings,
    PassSettings,
    PPOSettings,
    RateSettings,
    SACSettings,
    SearchSettings,
    SurrogateSettings,
    TRPOMAMLSettings,
    TRPOSettings,
    ValueSettings,
    VPGSettings,
)
