"""The settings of a whole run, for each family of methods."""

from dataclasses import dataclass, field
from typing import Any, Literal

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


@dataclass(frozen=True)
class RunSettings(Section):
    """What every method has."""

    env: str | None = setting(None, "a Gymnasium id, or module:id to import the module first")
    env_kwargs: dict[str, Any] = setting({}, "arguments of the environment, as JSON")
    horizon: int | None = setting(None, "steps in an episode; none: its registered limit", least=1)
    env_instances: int | None = setting(None, "most copies of the environment", least=1)
    seed: int = setting(0, "seed of all randomness", least=0)
    total_steps: int = setting(100_000, "real steps to train on", least=1)
    final_episodes: int = setting(20, "episodes that score the final policy", least=0)
    executor: Literal["inline"] = setting("inline", "where the stages run")
    snapshots: SnapshotSettings = field(default_factory=SnapshotSettings)
    policy: PolicySettings = field(default_factory=PolicySettings)


@dataclass(frozen=True)
class ModelBasedSettings(RunSettings):
    """Collect, fit an ensemble, improve a policy inside it."""

    collect: CollectSettings = field(default_factory=CollectSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    improve: ImproveSettings = field(default_factory=ImproveSettings)
    advantages: AdvantageSettings = field(default_factory=AdvantageSettings)


@dataclass(frozen=True)
class METRPOSettings(ModelBasedSettings):
    """The settings of `metrpo`."""

    algo: TRPOSettings = field(default_factory=TRPOSettings)


@dataclass(frozen=True)
class MEPPOSettings(ModelBasedSettings):
    """The settings of `meppo`."""

    algo: PPOSettings = field(default_factory=PPOSettings)


@dataclass(frozen=True)
class MBMPOSettings(ModelBasedSettings):
    """The settings of `mbmpo`."""

    collect: MetaCollectSettings = field(default_factory=MetaCollectSettings)
    adaptation: AdaptationSettings = field(default_factory=AdaptationSettings)
    algo: TRPOMAMLSettings = field(default_factory=TRPOMAMLSettings)
