"""The hyperparameters and presets of GAIL."""

from dataclasses import dataclass
from typing import Literal

from meta_mb.core import UserError
from meta_mb.core.settings import PassSettings, PPORunSettings, section, setting
from meta_mb.core.settings.networks import Activation
from meta_mb.core.settings.presets import RAW_REWARDS, UNIT_NOISE, Changes


@dataclass(frozen=True)
class DiscriminatorSettings(PassSettings):
    """The network that tells the expert's steps from the policy's."""

    hidden_sizes: tuple[int, ...] = setting(
        (64, 64), "widths of the hidden layers", least=1, sizes="layers"
    )
    activation: Activation = setting("tanh", "activation of the hidden layers")
    penalty_weight: float = setting(1.0, "weight of the gradient penalty", least=0)
    reward: Literal["positive", "logit", "negative"] = setting(
        "positive", "−log(1 − D), log D − log(1 − D) or log D, where D is P(expert)"
    )


@dataclass(frozen=True)
class CloningSettings(PassSettings):
    """Behaviour cloning of the expert's actions, before anything else."""

    epochs: int = setting(0, "passes over the demonstrations; 0: no cloning", least=0)


@dataclass(frozen=True)
class GAILSettings(PPORunSettings):
    demos: str | None = setting(
        None, "the expert's episodes, as `meta-mb collect` writes them", metavar="FILE"
    )
    discriminator: DiscriminatorSettings = section(DiscriminatorSettings)
    cloning: CloningSettings = section(CloningSettings)

    def input_files(self) -> list[str]:
        if self.demos is None:
            raise UserError("gail needs --demos FILE; `meta-mb collect` writes such a file")
        return [*super().input_files(), self.demos]


# A smooth discriminator cannot see a small error between two sensors, as from a set point.
PRESETS: Changes = {"small": {"discriminator": {"penalty_weight": 0.02, "epochs": 3}}}

PAPER: Changes = {
    "total_steps": 25_000_000,
    "policy": UNIT_NOISE | {"hidden_sizes": (100, 100)},
    "sampling": RAW_REWARDS | {"copies": 50, "segment": 1000},
    "advantages": {"discount": 0.995, "gae_lambda": 0.97},
    "value": {"hidden_sizes": (100, 100)},
    "discriminator": {"hidden_sizes": (100, 100), "penalty_weight": 0, "minibatch_size": 50_000},
}
