"""The hyperparameters and presets of behaviour cloning."""

from collections.abc import Iterator
from dataclasses import dataclass

from meta_mb.core import EnvSpec, UserError
from meta_mb.core.settings import (
    AdamSettings,
    DiscountSettings,
    OfflineSettings,
    PolicySettings,
    section,
    setting,
)
from meta_mb.core.settings.presets import GLOROT_POLICY, RAW_REWARDS, Changes


@dataclass(frozen=True)
class CloneSettings(AdamSettings, DiscountSettings):
    """The update. No reward enters it, so the discount has no effect."""


@dataclass(frozen=True)
class BCSettings(OfflineSettings):
    total_steps: int = setting(20_000, "updates to make", least=1)
    policy: PolicySettings = section(
        PolicySettings,
        hidden_sizes=(128, 128),
        activation="relu",
        init_log_std=-1.2,
        observation_scaling="running",
    )
    algo: CloneSettings = section(CloneSettings, schedule="cosine", schedule_steps=20_000)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.offline:
            raise UserError("bc learns only offline; give --offline, or go on with another method")
        if self.policy.cell != "none":
            raise UserError("bc has no recurrent layer; give --history for a policy with memory")

    def for_episodes(self, spec: EnvSpec) -> Iterator[Changes]:
        yield from super().for_episodes(spec)
        if spec.images:
            yield {"replay": {"minibatch_size": 64}}
        yield {"algo": {"schedule_steps": self.total_steps}}


PAPER: Changes = {
    "total_steps": 1_000_000,
    "policy": GLOROT_POLICY | {"hidden_sizes": (256, 256)},
    "sampling": RAW_REWARDS,
    "model": {"state_margin": 100},
    "algo": {"learning_rate": 3e-4, "schedule": "constant"},
}
