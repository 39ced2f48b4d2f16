"""The hyperparameters and presets of the curriculum."""

from dataclasses import dataclass
from typing import Literal

from meta_mb.core import UserError
from meta_mb.core.settings import (
    AdvantageSettings,
    AdviceSettings,
    EvaluationSettings,
    LevelSettings,
    PassSettings,
    PolicySettings,
    PPORunSettings,
    PPOSettings,
    SamplingSettings,
    Section,
    ValueSettings,
    section,
    setting,
    step_budget,
)
from meta_mb.core.settings.presets import (
    CONSTANT_RATE,
    RAW_REWARDS,
    UNIT_NOISE,
    WHOLE_RETURNS,
    Changes,
)
from meta_mb.core.spec import EnvSpec


@dataclass(frozen=True)
class EncoderSettings(Section):
    """What an advised policy does with its inputs before its recurrent layer."""

    size: int = setting(
        128, "width of the layer that all inputs meet in", least=1, architecture=True
    )
    cell_features: int = setting(
        32, "features of a grid's cell, which the mission scales", least=1, architecture=True
    )
    cell_outputs: int = setting(8, "features that each cell passes on", least=1, architecture=True)
    reward_input: Literal["real", "predicted", "none"] = setting(
        "real", "the last reward as the policy sees it", architecture=True
    )
    predictor_size: int = setting(
        16, "width of the reward predictor's GRU", least=1, architecture=True
    )


@dataclass(frozen=True)
class DistillationSettings(PassSettings):
    """Training the student."""

    steps_held = "capacity"

    target: Literal["teacher", "policy"] = setting(
        "teacher", "imitate the teacher's actions, or the advised policy's distribution"
    )
    replays: float = setting(6.0, "stored steps that are drawn for each real step", least=0)
    capacity: int = setting(200_000, "newest real steps that are kept", least=1)


@dataclass(frozen=True)
class CurriculumSettings(PPORunSettings):
    total_steps: int = step_budget(300_000)
    evaluation: EvaluationSettings = section(EvaluationSettings, every=100_000)
    policy: PolicySettings = section(
        PolicySettings,
        cell="gru",
        hidden_sizes=(64,),
        init_log_std=-0.5,
        min_log_std=-3,
        observation_scaling="running",
    )
    sampling: SamplingSettings = section(SamplingSettings, copies=64, segment=32)
    advantages: AdvantageSettings = section(AdvantageSettings, discount=0.95, gae_lambda=0.8)
    value: ValueSettings = section(ValueSettings, kind="head")
    algo: PPOSettings = section(
        PPOSettings,
        max_gradient_norm=0.5,
        epochs=4,
        minibatch_size=256,
        entropy_weight=0.01,
        barrier_weight=0.05,
    )
    curriculum: LevelSettings = section(LevelSettings)
    advice: AdviceSettings = section(AdviceSettings)
    encoder: EncoderSettings = section(EncoderSettings)
    distillation: DistillationSettings = section(
        DistillationSettings, learning_rate=2e-3, max_gradient_norm=1, minibatch_size=512
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.policy.observation_scaling == "compensated":
            raise UserError("policy.observation_scaling must be running, first or none here")
        if self.curriculum.videos and self.env_instances:
            raise UserError("curriculum.videos needs one more copy; leave out env_instances")

    def steps_learned_from(self, section: str, spec: EnvSpec) -> int:
        replays = self.distillation.replays if section == "distillation" else 1
        return round(replays * self.total_steps)

    def levels(self) -> tuple[LevelSettings, AdviceSettings]:
        return self.curriculum, self.advice


PAPER: Changes = {
    "total_steps": 100_000_000,
    "policy": UNIT_NOISE | {"cell": "lstm"},
    "sampling": RAW_REWARDS | {"copies": 200, "segment": None},
    "advantages": WHOLE_RETURNS,
    "algo": CONSTANT_RATE | {"barrier_weight": 0},
    "curriculum": {"earlier_share": 0.1, "success": 0.9, "agreement": 0, "student_success": 0.9},
    "advice": {"dropout": 0, "disagreement_cost": 0.001},
    "distillation": {"target": "policy"},
}
