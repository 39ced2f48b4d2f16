"""The hyperparameters and presets of Dreamer."""

from dataclasses import dataclass
from typing import Literal

from meta_mb.core import EnvSpec, UserError
from meta_mb.core.settings import (
    LatentRunSettings,
    LatentSettings,
    SequenceAlgoSettings,
    SequenceReplaySettings,
    section,
    setting,
)
from meta_mb.core.settings.presets import (
    ATARI_100K,
    CONSTANT_RATE,
    DM_CONTROL,
    Changes,
    amended,
    preset_by_pace,
)


@dataclass(frozen=True)
class DreamerNetworkSettings(LatentSettings):
    memory_size: int = setting(
        64,
        "width of the RSSM's deterministic state",
        least=1,
        architecture=True,
        sizes="cell",
        aka="deter",
    )
    groups: int = setting(
        8, "categorical variables in its stochastic state", least=1, architecture=True, aka="stoch"
    )
    classes: int = setting(8, "values of each", least=2, architecture=True)
    images: Literal["any", "channels-last"] = setting(
        "any",
        "which arrays are images: in any layout, or only bytes with channels last",
        architecture=True,
    )
    channels: tuple[int, ...] = setting(
        (16, 32, 32),
        "of an image's layers: the first quarters its sides, others halve",
        least=1,
        architecture=True,
    )


@dataclass(frozen=True)
class DreamerAlgoSettings(SequenceAlgoSettings):
    sequence_length: int = setting(15, "transitions in a sequence", least=1)
    first_memory: Literal["stored", "empty"] = setting("stored", "a sequence's first RSSM state")
    vector_weight: float = setting(10.0, "weight of a vector's squared error", least=0)
    image_weight: float = setting(1.0, "weight of an image's squared error", least=0)
    dynamics_weight: float = setting(0.5, "weight of the dynamics loss, the prior's KL", least=0)
    representation_weight: float = setting(0.1, "weight of the posterior's KL", least=0)
    free_nats: float = setting(1.0, "KL below which neither moves", least=0, aka="free_bits")
    horizon: int = setting(15, "imagination horizon, in steps", least=1)
    start_every: int = setting(2, "imagine from every so many states of a sequence", least=1)
    gae_lambda: float = setting(0.95, "λ of the imagined λ-returns", least=0, most=1)
    actor_rate_share: float = setting(0.5, "actor's and critic's learning-rate factor", above=0)
    actor_gradient: Literal["dynamics", "reinforce"] = setting(
        "dynamics", "how continuous actions get theirs; discrete ones use the latter"
    )
    entropy_weight: float = setting(3e-4, "weight of the entropy bonus", least=0)
    target_rate: float = setting(
        0.02, "Polyak averaging rate of the target critic", above=0, most=1, aka="tau"
    )
    bfloat16: bool = setting(False, "do the matrix products of training in bfloat16")


@dataclass(frozen=True)
class DreamerSettings(LatentRunSettings):
    steps_held = "replay.minibatch_size algo.sequence_length algo.horizon"

    policy: DreamerNetworkSettings = section(DreamerNetworkSettings)
    replay: SequenceReplaySettings = section(
        SequenceReplaySettings, capacity=200_000, updates_per_step=0.4, minibatch_size=16
    )
    algo: DreamerAlgoSettings = section(
        DreamerAlgoSettings, learning_rate=2e-3, max_gradient_norm=100
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.policy.channels:
            raise UserError("policy.channels needs at least one layer")


PRESETS: Changes = {
    "control": DM_CONTROL | {"algo": {"discount": 0.98, "entropy_weight": 3e-3}},
    "short": {"algo": {"discount": 0.95, "actor_rate_share": 1}},
    "images": {
        "total_steps": 45_000,
        # With fewer groups, the first object to be drawn takes them all for thousands of updates.
        "policy": {
            "observation_scaling": "none",
            "hidden_sizes": (256,),
            "memory_size": 128,
            "groups": 32,
            "classes": 4,
        },
        "replay": {"capacity": 50_000, "updates_per_step": 0.2, "minibatch_size": 12},
        "algo": {
            "sequence_length": 7,
            # A stored state already knows what stands still, so the encoder would not learn it.
            "first_memory": "empty",
            "horizon": 8,
            "start_every": 3,
            "discount": 0.97,
            "entropy_weight": 3e-3,
        },
    },
}

PRESETS["atari"] = amended(PRESETS["images"], **ATARI_100K, algo={"discount": 0.997})

PAPER: Changes = {
    "total_steps": 500_000,
    "policy": {
        "action_repeat": 2,
        "hidden_sizes": (512, 512),
        "memory_size": 512,
        "groups": 32,
        "classes": 32,
        "channels": (64, 128, 256),
        "bins": 255,
        "reward_limit": 4.85e8,
        "value_limit": 4.85e8,
        "observation_scaling": "none",
    },
    "replay": {"capacity": 500_000, "updates_per_step": 0.25, "block": 256},
    "algo": CONSTANT_RATE
    | {
        "learning_rate": 1e-4,
        "max_gradient_norm": 1000,
        "actor_rate_share": 0.3,
        "discount": 0.997,
        "reward_scaling": False,
        "sequence_length": 63,
        "first_memory": "empty",
        "vector_weight": 1,
        "start_every": 1,
    },
}


def has_images(spec: EnvSpec) -> bool:
    return bool(spec.images)


def choose_preset(spec: EnvSpec, env_id: str | None) -> str:
    return "images" if has_images(spec) else preset_by_pace(spec, env_id)
