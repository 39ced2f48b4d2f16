"""The hyperparameters and presets of SAC."""

from collections.abc import Iterator
from dataclasses import dataclass

from meta_mb.core.settings import ReplayRunSettings, SACSettings, section
from meta_mb.core.settings.presets import RAW_REWARDS, SAC_POLICY, SAC_UPDATE, Changes


@dataclass(frozen=True)
class SACRunSettings(ReplayRunSettings):
    algo: SACSettings = section(SACSettings)

    def situational(self) -> Iterator[Changes]:
        yield from super().situational()
        if self.is_async:  # as in Ape-X
            yield {"replay": {"priority_power": 0.6, "n_steps": 3}}


PAPER: Changes = {
    "total_steps": 1_000_000,
    "policy": SAC_POLICY,
    "sampling": RAW_REWARDS | {"segment": 1, "rounds": 1000},
    "algo": SAC_UPDATE,
}
