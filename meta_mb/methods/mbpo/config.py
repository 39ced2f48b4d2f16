"""The hyperparameters and presets of MBPO."""

from dataclasses import dataclass

from meta_mb.core.settings import (
    EvaluationSettings,
    ModelReplaySettings,
    ModelSettings,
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
