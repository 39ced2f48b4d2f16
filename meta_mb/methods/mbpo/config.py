"""The hyperparameters and presets of MBPO and MOPO."""

from dataclasses import dataclass
from typing import Literal

from meta_mb.core.settings import (
    EvaluationSettings,
    ModelReplaySettings,
    ModelSettings,
    OfflineSettings,
    ReplaySettings,
    SACSettings,
    SamplingSettings,
    Section,
    section,
    setting,
    step_budget,
)
from meta_mb.core.settings.imagination import ramp
from meta_mb.core.settings.presets import (
    GAUSSIAN_MODEL,
    RAW_REWARDS,
    SAC_POLICY,
    SAC_UPDATE,
    SMALL_MODEL,
    Changes,
)


@dataclass(frozen=True)
class BranchingSettings(Section):
    """Short rollouts from real states."""

    steps_held = "capacity, rollouts final_length"

    rollouts: int = setting(20, "new rollouts for each update", least=1)
    length: int = setting(1, "steps in a rollout at first", least=1)
    final_length: int | None = setting(5, "if larger, that rises linearly to this", least=1)
    ramp_steps: int = setting(10_000, "real steps that it takes to reach final_length", least=1)
    capacity: int = setting(200_000, "newest imagined steps that are kept", least=1)
    real_share: float = setting(
        0.05, "fraction of a minibatch that is real", least=0, most=1, aka="real_ratio"
    )

    def length_at(self, real_steps: int) -> int:
        return max(self.length, ramp(self.length, self.final_length, real_steps / self.ramp_steps))


@dataclass(frozen=True)
class MBPOSettings(ModelReplaySettings):
    total_steps: int = step_budget(15_000)
    evaluation: EvaluationSettings = section(EvaluationSettings, every=2500)
    sampling: SamplingSettings = section(SamplingSettings, copies=1, segment=125)
    replay: ReplaySettings = section(ReplaySettings, warm_up=250, updates_per_step=10)
    model: ModelSettings = section(ModelSettings, members=7, elites=5, max_epochs=2)
    branching: BranchingSettings = section(BranchingSettings)
    algo: SACSettings = section(SACSettings)


@dataclass(frozen=True)
class PenaltySettings(Section):
    """What an imagined reward loses."""

    kind: Literal["mopo", "mobile"] = setting(
        "mopo", "the largest standard deviation that a member predicts, or that of their values"
    )
    weight: float = setting(1.0, "its weight λ", least=0, aka="penalty_coef")
    disagreement: float = setting(
        1.0, "mopo: weight of the standard deviation of the members' means, beside that", least=0
    )
    cap_rewards: bool = setting(True, "a learned reward counts only up to the greatest real one")


@dataclass(frozen=True)
class MOPOSettings(OfflineSettings):
    branching: BranchingSettings = section(
        BranchingSettings, rollouts=10, length=5, final_length=None, real_share=0.2
    )
    penalty: PenaltySettings = section(PenaltySettings)
    algo: SACSettings = section(SACSettings, target_rate=0.01)


PRESETS: Changes = {
    "small": SMALL_MODEL | {x: {"hidden_sizes": (64, 64)} for x in ("policy", "algo")},
}

PAPER: Changes = {
    "total_steps": 400_000,
    "policy": SAC_POLICY,
    "sampling": RAW_REWARDS | {"segment": 250},
    "replay": {"warm_up": 5000, "updates_per_step": 40},
    "model": GAUSSIAN_MODEL
    | {"reward": "learned", "batch_size": 256, "holdout_share": 0.2, "buffer_size": 400_000}
    | {"max_epochs": 50, "patience": 5},
    "branching": {"rollouts": 10, "length": 1, "final_length": None}
    | {"capacity": 400_000, "real_share": 0.05},
    "algo": SAC_UPDATE | {"target_entropy": -0.5},
}

MOPO_PAPER: Changes = {
    "total_steps": 3_000_000,
    "policy": SAC_POLICY,
    "sampling": RAW_REWARDS,
    "model": GAUSSIAN_MODEL | {"members": 7, "elites": 5, "reward": "learned", "max_epochs": 200},
    "penalty": {"disagreement": 0, "cap_rewards": False},
    "branching": {"rollouts": 50, "capacity": 1_250_000, "real_share": 0.05},
    "algo": SAC_UPDATE | {"target_rate": 0.005},
}
