"""The settings of a whole run: those of every method, and the meta family."""

from dataclasses import dataclass
from typing import Any, Literal

from meta_mb.core.errors import UserError
from meta_mb.core.settings.keeping import EvaluationSettings, SnapshotSettings
from meta_mb.core.settings.networks import PolicySettings
from meta_mb.core.settings.running import RobotSettings, WorkerSettings
from meta_mb.core.settings.sampling import (
    TaskSettings,
    TrialSettings,
)
from meta_mb.core.settings.schema import Section, section, setting
from meta_mb.core.settings.updates import (
    AdaptationSettings,
    AdvantageSettings,
    PPOSettings,
    ProMPSettings,
    TRPOMAMLSettings,
    ValueSettings,
    VPGSettings,
)


@dataclass(frozen=True)
class RunSettings(Section):
    """What every method has."""

    env: str | None = setting(None, "a Gymnasium id, or module:id to import the module first")
    env_kwargs: dict[str, Any] = setting({}, "arguments of the environment, as JSON")
    horizon: int | None = setting(None, "steps in an episode; none: its registered limit", least=1)
    env_instances: int | None = setting(None, "most copies of the environment", least=1)
    env_processes: int = setting(1, "processes that step the copies of a slow environment", least=1)
    real_time: float | None = setting(
        None, "pace a simulator like a robot that runs this many times real time", above=0
    )
    record: bool = setting(
        False, "keep all real training steps in episodes/; with one copy of the environment, true"
    )
    data: str | None = setting(None, "a recorded run or an episode file to learn from first")
    init_from: str | None = setting(
        None, "a snapshot whose policy, model and normalisers to begin with"
    )
    seed: int = setting(0, "seed of all randomness", least=0)
    total_steps: int = setting(100_000, "real steps to train on", least=1)
    final_episodes: int = setting(20, "episodes that score the final policy", least=0)
    executor: Literal["inline", "processes", "ray"] = setting("inline", "where the stages run")
    ray_address: str | None = setting(None, "a Ray cluster's HOST:PORT; none: start a local Ray")
    workers: WorkerSettings = section(WorkerSettings)
    robot: RobotSettings = section(RobotSettings)
    snapshots: SnapshotSettings = section(SnapshotSettings)
    evaluation: EvaluationSettings = section(EvaluationSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.evaluation.video and self.env_instances:
            raise UserError(
                "a video needs one more copy of the environment, so evaluation.video cannot go "
                "with env_instances; use `meta-mb play` after the run"
            )
        if self.ray_address and self.executor != "ray":
            raise UserError("ray_address needs --executor ray")
        if (count := self.workers.data_workers) > 1 and not self.runs_freely:
            raise UserError(
                f"workers.data_workers ({count}) needs --executor processes or ray, and no lockstep"
            )
        if count > (self.env_instances or count):
            raise UserError(f"{count} data workers need as many copies; raise --env-instances")

    def input_files(self) -> list[str]:
        """What a new run reads as it begins."""
        return [self.data] if self.data else []

    @property
    def runs_freely(self) -> bool:
        """Whether stages that can work side by side do so."""
        return self.executor != "inline" and not self.workers.lockstep

    @property
    def starts_informed(self) -> bool:
        """Whether given data or a given policy takes the place of the random warm-up."""
        return bool(self.data or self.init_from)


@dataclass(frozen=True)
class PolicyRunSettings(RunSettings):
    """What every method has that trains a policy network."""

    policy: PolicySettings = section(PolicySettings)


@dataclass(frozen=True)
class GradientMetaSettings(PolicyRunSettings):
    """Learn a policy that gradient steps adapt to each task of a family."""

    total_steps: int = setting(3_000_000, "real steps to train on", least=1)
    evaluation: EvaluationSettings = section(EvaluationSettings, every=1_000_000)
    tasks: TaskSettings = section(TaskSettings)
    adaptation: AdaptationSettings = section(AdaptationSettings)
    advantages: AdvantageSettings = section(AdvantageSettings)


@dataclass(frozen=True)
class MAMLSettings(GradientMetaSettings):
    """The settings of `maml` and `emaml`."""

    algo: TRPOMAMLSettings = section(TRPOMAMLSettings, exact_fisher=True)


@dataclass(frozen=True)
class ProMPRunSettings(GradientMetaSettings):
    """The settings of `promp`."""

    total_steps: int = setting(4_000_000, "real steps to train on", least=1)
    policy: PolicySettings = section(PolicySettings, hidden_sizes=(32, 32))
    tasks: TaskSettings = section(TaskSettings, count=8, episodes=20)
    adaptation: AdaptationSettings = section(AdaptationSettings, estimator="lvc")
    algo: ProMPSettings = section(ProMPSettings, clip=0.3, epochs=3, learning_rate=4e-3)


@dataclass(frozen=True)
class VPGMAMLSettings(GradientMetaSettings):
    """The settings of `vpg-maml`."""

    algo: VPGSettings = section(VPGSettings, learning_rate=3e-3)


@dataclass(frozen=True)
class DiCEMAMLSettings(VPGMAMLSettings):
    """The settings of `dice-maml`."""

    adaptation: AdaptationSettings = section(AdaptationSettings, estimator="dice")
    advantages: AdvantageSettings = section(AdvantageSettings, gae_lambda=1)


@dataclass(frozen=True)
class RL2Settings(PolicyRunSettings):
    """The settings of `rl2`."""

    total_steps: int = setting(3_000_000, "real steps to train on", least=1)
    evaluation: EvaluationSettings = section(EvaluationSettings, every=500_000, episodes=20)
    policy: PolicySettings = section(PolicySettings, cell="gru", hidden_sizes=(64,))
    trials: TrialSettings = section(TrialSettings)
    advantages: AdvantageSettings = section(AdvantageSettings)
    value: ValueSettings = section(ValueSettings, kind="head")
    algo: PPOSettings = section(
        PPOSettings,
        schedule="linear",
        schedule_steps=3_000_000,
        max_gradient_norm=0.5,
        epochs=3,
        minibatch_size=3200,
    )
