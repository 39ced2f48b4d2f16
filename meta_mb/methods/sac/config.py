"""The hyperparameters and presets of SAC."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from meta_mb.core import UserError
from meta_mb.core.settings import ReplayRunSettings, SACSettings, section, setting
from meta_mb.core.settings.presets import RAW_REWARDS, SAC_POLICY, SAC_UPDATE, Changes


@dataclass(frozen=True)
class SACAlgoSettings(SACSettings):
    """The soft actor-critic update."""

    critic: Literal["mlp", "xqc"] = setting(
        "mlp",
        "plain networks, or XQC's: batch norm as in CrossQ, weight norm and a categorical loss",
        architecture=True,
    )


@dataclass(frozen=True)
class SACRunSettings(ReplayRunSettings):
    algo: SACAlgoSettings = section(SACAlgoSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.algo.critic == "xqc" and not self.sampling.reward_scaling:
            raise UserError(
                "algo.critic xqc predicts values within fixed bounds, so it needs "
                "sampling.reward_scaling to be true"
            )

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
