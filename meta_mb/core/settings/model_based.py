"""The settings of a whole run, for the methods that learn a model."""

from dataclasses import dataclass

from meta_mb.core.errors import UserError
from meta_mb.core.settings.imagining import (
    BranchingSettings,
    GradientImproveSettings,
    ImproveSettings,
    PlannerSettings,
    RefiningSettings,
    SearchImproveSettings,
)
from meta_mb.core.settings.keeping import EvaluationSettings
from meta_mb.core.settings.model_free import ReplayRunSettings, SACRunSettings
from meta_mb.core.settings.networks import ModelSettings, PolicySettings
from meta_mb.core.settings.running import WorkerSettings
from meta_mb.core.settings.runs import PolicyRunSettings, RunSettings
from meta_mb.core.settings.sampling import (
    CollectSettings,
    MetaCollectSettings,
    ReplaySettings,
    SamplingSettings,
)
from meta_mb.core.settings.schema import section, setting
from meta_mb.core.settings.updates import (
    AdaptationSettings,
    AdvantageSettings,
    ARSSettings,
    PPOSettings,
    SVGSettings,
    TRPOMAMLSettings,
    TRPOSettings,
)


@dataclass(frozen=True)
class EnsembleRunSettings(RunSettings):
    """Fit an ensemble to each round of real data."""

    model: ModelSettings = section(ModelSettings)

    def rounds_in(self, episodes: int, steps: int) -> float:
        """How many rounds this much data is."""
        raise NotImplementedError


@dataclass(frozen=True)
class EpisodicSettings(EnsembleRunSettings):
    """A round is a number of whole episodes."""

    workers: WorkerSettings = section(WorkerSettings, most_learning=2, queue_size=1)
    collect: CollectSettings = section(CollectSettings)

    def rounds_in(self, episodes: int, steps: int) -> float:
        return episodes / self.collect.episodes


@dataclass(frozen=True)
class ModelBasedSettings(EpisodicSettings, PolicyRunSettings):
    """Collect, fit an ensemble, improve a policy inside it."""

    improve: ImproveSettings = section(ImproveSettings)


@dataclass(frozen=True)
class ModelGradientSettings(ModelBasedSettings):
    """The policy is improved by a policy gradient."""

    improve: GradientImproveSettings = section(GradientImproveSettings)
    advantages: AdvantageSettings = section(AdvantageSettings)


@dataclass(frozen=True)
class METRPOSettings(ModelGradientSettings):
    """The settings of `metrpo`."""

    algo: TRPOSettings = section(TRPOSettings)


@dataclass(frozen=True)
class MEPPOSettings(ModelGradientSettings):
    """The settings of `meppo`."""

    algo: PPOSettings = section(PPOSettings, learning_rate=3e-3)


@dataclass(frozen=True)
class MBMPOSettings(ModelGradientSettings):
    """The settings of `mbmpo`."""

    collect: MetaCollectSettings = section(MetaCollectSettings)
    adaptation: AdaptationSettings = section(AdaptationSettings, step_size=0.001, rollouts=5)
    algo: TRPOMAMLSettings = section(TRPOMAMLSettings)


@dataclass(frozen=True)
class MBARSSettings(ModelBasedSettings):
    """The settings of `mb-ars`."""

    total_steps: int = setting(50_000, "real steps to train on", least=1)
    policy: PolicySettings = section(
        PolicySettings, hidden_sizes=(32,), std="constant", init_log_std=-1.2, output_scale=0.1
    )
    model: ModelSettings = section(ModelSettings, hidden_sizes=(64, 64, 64))
    improve: SearchImproveSettings = section(SearchImproveSettings, steps=20, rivals=0)
    algo: ARSSettings = section(ARSSettings, episodes=2)


@dataclass(frozen=True)
class RSSettings(EpisodicSettings):
    """The settings of `rs`."""

    total_steps: int = setting(5000, "real steps to train on", least=1)
    final_episodes: int = setting(5, "episodes that score the final policy", least=0)
    evaluation: EvaluationSettings = section(EvaluationSettings, episodes=1)
    collect: CollectSettings = section(CollectSettings, episodes=1)
    model: ModelSettings = section(ModelSettings, hidden_sizes=(64, 64, 64), noise=0)
    planner: PlannerSettings = section(PlannerSettings)


@dataclass(frozen=True)
class PETSSettings(RSSettings):
    """The settings of `pets`."""

    model: ModelSettings = section(ModelSettings, hidden_sizes=(64, 64, 64))
    planner: RefiningSettings = section(RefiningSettings, samples=100)


@dataclass(frozen=True)
class ModelReplaySettings(ReplayRunSettings, EnsembleRunSettings):
    """A round is one batch of segments, and the policy learns from single steps."""

    workers: WorkerSettings = section(WorkerSettings, queue_size=2)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.replay.n_steps > 1 or self.replay.priority_power:
            raise UserError(
                "this method replays single steps with equal chance; leave replay.n_steps at 1 "
                "and replay.priority_power at 0"
            )
        if self.model.cell != "none":
            raise UserError("this method needs a model without memory; set model.cell to none")

    def rounds_in(self, episodes: int, steps: int) -> float:
        segment = self.sampling.segment
        return (steps / segment if segment else episodes) / self.sampling.copies


@dataclass(frozen=True)
class MBPOSettings(ModelReplaySettings, SACRunSettings):
    """The settings of `mbpo`."""

    total_steps: int = setting(15_000, "real steps to train on", least=1)
    evaluation: EvaluationSettings = section(EvaluationSettings, every=2500)
    sampling: SamplingSettings = section(
        SamplingSettings, copies=1, segment=125, reward_scaling=False
    )
    replay: ReplaySettings = section(ReplaySettings, warm_up=250, updates_per_step=10)
    model: ModelSettings = section(ModelSettings, members=7, elites=5, max_epochs=2)
    branching: BranchingSettings = section(BranchingSettings)


@dataclass(frozen=True)
class SVGRunSettings(ModelReplaySettings):
    """The settings of `svg`."""

    total_steps: int = setting(50_000, "real steps to train on", least=1)
    policy: PolicySettings = section(
        PolicySettings, squash=True, init_log_std=-0.5, observation_scaling="running"
    )
    sampling: SamplingSettings = section(SamplingSettings, copies=1, segment=500)
    replay: ReplaySettings = section(ReplaySettings, capacity=25_000)
    model: ModelSettings = section(ModelSettings, members=1)
    algo: SVGSettings = section(SVGSettings)
