"""The settings of the methods that learn from a teacher: `curriculum` and `gail`."""

from dataclasses import dataclass
from typing import Literal

from meta_mb.core.errors import UserError
from meta_mb.core.settings.keeping import EvaluationSettings
from meta_mb.core.settings.model_free import PPORunSettings
from meta_mb.core.settings.networks import Activation, PolicySettings
from meta_mb.core.settings.sampling import SamplingSettings
from meta_mb.core.settings.schema import Section, section, setting
from meta_mb.core.settings.updates import (
    AdvantageSettings,
    PassSettings,
    PPOSettings,
    ValueSettings,
)


@dataclass(frozen=True)
class LevelSettings(Section):
    """The levels, and when one is passed."""

    levels: tuple[str, ...] = setting(
        (), "Gymnasium ids that lead up to --env, or names for its argument `level`"
    )
    earlier_share: float = setting(0.2, "share of episodes on earlier levels", least=0, most=0.99)
    success: float = setting(0.95, "share of episodes that must succeed", least=0, most=1)
    agreement: float = setting(0.6, "share of steps that must follow the teacher", least=0, most=1)
    student_success: float | None = setting(
        None, "if set, the student must succeed this often too, without advice", least=0, most=1
    )
    success_return: float | None = setting(
        None, "an episode succeeds at this return; none: as the environment says"
    )
    episodes: int = setting(200, "training episodes on which a level is judged", least=1)
    test_episodes: int = setting(50, "episodes in each test of the two policies", least=1)
    videos: bool = setting(False, "film both policies on each level that is passed")


@dataclass(frozen=True)
class AdviceSettings(Section):
    """What the teacher adds to the observation."""

    teacher: str = setting(
        "auto", "the environment's own if it has one, or none, or a class as module:name"
    )
    kind: Literal["next_action", "last_action", "subgoal"] = setting(
        "next_action", "the action to take, the one that was right a step ago, or a subgoal"
    )
    dropout: float = setting(0.5, "chance that advice is withheld", least=0, most=1)
    dropout_unit: Literal["step", "episode"] = setting("step", "what it is withheld for")
    tolerance: float = setting(
        0.2, "continuous actions agree within this, in half action ranges", least=0
    )
    disagreement_cost: float = setting(
        0.1, "taken off the training reward of a step that does not agree", least=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.teacher not in ("auto", "none") and ":" not in self.teacher:
            raise UserError(
                f"advice.teacher must be auto, none or module:name, not {self.teacher!r}"
            )


@dataclass(frozen=True)
class EncoderSettings(Section):
    """What an advised policy does with its inputs before its recurrent layer."""

    size: int = setting(128, "width of the layer that all inputs meet in", least=1)
    cell_features: int = setting(32, "features of a grid's cell, which the mission scales", least=1)
    cell_outputs: int = setting(8, "features that each cell passes on", least=1)
    reward_input: Literal["real", "predicted", "none"] = setting(
        "real", "the last reward as the policy sees it"
    )
    predictor_size: int = setting(16, "width of the reward predictor's memory", least=1)


@dataclass(frozen=True)
class DistillationSettings(PassSettings):
    """Training the student."""

    target: Literal["teacher", "policy"] = setting(
        "teacher", "imitate the teacher's actions, or the advised policy's distribution"
    )
    replays: float = setting(6.0, "stored steps that are drawn for each real step", least=0)
    capacity: int = setting(200_000, "newest real steps that are kept", least=1)


@dataclass(frozen=True)
class CurriculumSettings(PPORunSettings):
    """The settings of `curriculum`."""

    total_steps: int = setting(300_000, "real steps to train on", least=1)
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


@dataclass(frozen=True)
class DiscriminatorSettings(PassSettings):
    """The network that tells the expert's steps from the policy's."""

    hidden_sizes: tuple[int, ...] = setting((64, 64), "widths of the hidden layers", least=1)
    activation: Activation = setting("tanh", "activation of the hidden layers")
    penalty_weight: float = setting(1.0, "weight of the gradient penalty", least=0)
    reward: Literal["positive", "logit", "negative"] = setting(
        "positive", "−log(1 − D), log D − log(1 − D) or log D, where D is the expert's chance"
    )


@dataclass(frozen=True)
class CloningSettings(PassSettings):
    """Fitting the policy to the expert's actions before anything else."""

    epochs: int = setting(0, "passes over the demonstrations; 0: no cloning", least=0)


@dataclass(frozen=True)
class GAILSettings(PPORunSettings):
    """The settings of `gail`."""

    demos: str | None = setting(None, "the expert's episodes, as `meta-mb collect` writes them")
    discriminator: DiscriminatorSettings = section(DiscriminatorSettings)
    cloning: CloningSettings = section(CloningSettings)

    def input_files(self) -> list[str]:
        if self.demos is None:
            raise UserError("gail needs --demos FILE; `meta-mb collect` writes such a file")
        return [*super().input_files(), self.demos]
