"""The settings of a whole run, for the model-free methods."""

from dataclasses import dataclass

from meta_mb.core.errors import UserError
from meta_mb.core.settings.keeping import EvaluationSettings
from meta_mb.core.settings.networks import PolicySettings
from meta_mb.core.settings.runs import PolicyRunSettings
from meta_mb.core.settings.sampling import ReplaySettings, SamplingSettings
from meta_mb.core.settings.schema import section, setting
from meta_mb.core.settings.updates import (
    AdvantageSettings,
    ARSSettings,
    ESSettings,
    PPOSettings,
    SACSettings,
    TRPOSettings,
    ValueSettings,
    VPGSettings,
)


@dataclass(frozen=True)
class PolicyGradientSettings(PolicyRunSettings):
    """Sample with the policy, and update it on that batch alone."""

    total_steps: int = setting(1_000_000, "real steps to train on", least=1)
    evaluation: EvaluationSettings = section(EvaluationSettings, every=100_000)
    policy: PolicySettings = section(
        PolicySettings, init_log_std=-0.5, min_log_std=-3, observation_scaling="running"
    )
    sampling: SamplingSettings = section(SamplingSettings)
    advantages: AdvantageSettings = section(AdvantageSettings)
    value: ValueSettings = section(ValueSettings)


@dataclass(frozen=True)
class VPGRunSettings(PolicyGradientSettings):
    """The settings of `vpg`."""

    algo: VPGSettings = section(VPGSettings, learning_rate=3e-3)


@dataclass(frozen=True)
class A2CSettings(PolicyGradientSettings):
    """The settings of `a2c`."""

    sampling: SamplingSettings = section(SamplingSettings, segment=16, rounds=16)
    advantages: AdvantageSettings = section(AdvantageSettings, gae_lambda=1, normalize=False)
    value: ValueSettings = section(ValueSettings, epochs=1, minibatch_size=None)
    algo: VPGSettings = section(
        VPGSettings, learning_rate=7e-4, momentum=0, max_gradient_norm=0.5, schedule="linear"
    )


@dataclass(frozen=True)
class TRPORunSettings(PolicyGradientSettings):
    """The settings of `trpo`."""

    sampling: SamplingSettings = section(SamplingSettings, segment=256)
    advantages: AdvantageSettings = section(AdvantageSettings, discount=0.995)
    algo: TRPOSettings = section(TRPOSettings, max_kl=0.01, damping=0.1, fisher_samples=1024)


@dataclass(frozen=True)
class PPORunSettings(PolicyGradientSettings):
    """The settings of `ppo`."""

    algo: PPOSettings = section(
        PPOSettings,
        learning_rate=5e-4,
        schedule="linear",
        max_gradient_norm=0.5,
        epochs=10,
        minibatch_size=256,
    )


@dataclass(frozen=True)
class ReplayRunSettings(PolicyRunSettings):
    """Act, store each step, and learn from minibatches of all that is stored."""

    total_steps: int = setting(200_000, "real steps to train on", least=1)
    policy: PolicySettings = section(
        PolicySettings,
        hidden_sizes=(128, 128),
        activation="relu",
        std="state",
        squash=True,
        init_log_std=0,
        min_log_std=-10,
        observation_scaling="none",
    )
    sampling: SamplingSettings = section(
        SamplingSettings, copies=1, segment=50, rounds=20, reward_scaling=False
    )
    replay: ReplaySettings = section(ReplaySettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.replay.n_steps > (self.sampling.segment or self.replay.n_steps):
            raise UserError(
                f"replay.n_steps ({self.replay.n_steps}) is above sampling.segment "
                f"({self.sampling.segment}), and rewards are summed within a segment; lengthen it"
            )


@dataclass(frozen=True)
class SACRunSettings(ReplayRunSettings):
    """The settings of `sac`."""

    algo: SACSettings = section(SACSettings)


@dataclass(frozen=True)
class SearchRunSettings(PolicyRunSettings):
    """Try perturbed copies of a deterministic policy, and move towards the better ones."""

    total_steps: int = setting(2_000_000, "real steps to train on", least=1)
    evaluation: EvaluationSettings = section(EvaluationSettings, every=200_000)


@dataclass(frozen=True)
class ARSRunSettings(SearchRunSettings):
    """The settings of `ars`."""

    policy: PolicySettings = section(
        PolicySettings,
        hidden_sizes=(),
        stochastic=False,
        output_scale=0,
        observation_scaling="running",
    )
    algo: ARSSettings = section(ARSSettings)


@dataclass(frozen=True)
class ESRunSettings(SearchRunSettings):
    """The settings of `es`."""

    policy: PolicySettings = section(
        PolicySettings, hidden_sizes=(32,), stochastic=False, observation_scaling="running"
    )
    algo: ESSettings = section(ESSettings, directions=20, noise=0.05)
