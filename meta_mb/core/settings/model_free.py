"""The settings of a whole run, which several model-free methods share."""

from collections.abc import Iterator
from dataclasses import dataclass

from meta_mb.core.errors import UserError
from meta_mb.core.settings.networks import PolicySettings
from meta_mb.core.settings.presets import Changes, is_grid
from meta_mb.core.settings.runs import (
    EvaluationSettings,
    PolicyRunSettings,
    SegmentRunSettings,
    step_budget,
)
from meta_mb.core.settings.sampling import ReplaySettings, SamplingSettings
from meta_mb.core.settings.schema import section
from meta_mb.core.settings.updates import (
    AdvantageSettings,
    DiscountSettings,
    PPOSettings,
    SurrogateSettings,
    ValueSettings,
    VPGSettings,
)
from meta_mb.core.spec import EnvSpec


@dataclass(frozen=True)
class PolicyGradientSettings(SegmentRunSettings, PolicyRunSettings):
    """Sample with the policy, and update it on that batch alone."""

    total_steps: int = step_budget(1_000_000)
    evaluation: EvaluationSettings = section(EvaluationSettings, every=100_000)
    policy: PolicySettings = section(
        PolicySettings, init_log_std=-0.5, min_log_std=-3, observation_scaling="running"
    )
    sampling: SamplingSettings = section(SamplingSettings)
    advantages: AdvantageSettings = section(AdvantageSettings)
    value: ValueSettings = section(ValueSettings)
    algo: SurrogateSettings = section(VPGSettings)

    def for_episodes(self, spec: EnvSpec) -> Iterator[Changes]:
        """With images, the value function shares the policy's encoder, and epochs are fewer."""
        yield from super().for_episodes(spec)
        if spec.images and self.policy.encoder != "none" and not self.levels():
            yield {"policy": {"hidden_sizes": ()}, "value": {"kind": "head"}}
            entropy_weight = 0.03 if is_grid(spec) else 0.01
            yield {"algo": {"entropy_weight": entropy_weight * spec.discrete}}
            if isinstance(self.algo, PPOSettings):
                yield {"algo": {"epochs": min(3, self.algo.epochs)}}
                yield {"algo": {"schedule_steps": max(self.total_steps, self.algo.schedule_steps)}}


@dataclass(frozen=True)
class PPORunSettings(PolicyGradientSettings):
    """PPO's, on which other methods build."""

    algo: PPOSettings = section(
        PPOSettings,
        learning_rate=5e-4,
        schedule="linear",
        max_gradient_norm=0.5,
        epochs=10,
        minibatch_size=256,
    )


@dataclass(frozen=True)
class ReplayRunSettings(SegmentRunSettings, PolicyRunSettings):
    """Act, store each step, and learn from minibatches of all that is stored."""

    total_steps: int = step_budget(200_000)
    policy: PolicySettings = section(
        PolicySettings,
        hidden_sizes=(128, 128),
        activation="relu",
        std="state",
        squash=True,
        init_log_std=0,
        min_log_std=-10,
        observation_scaling="running",
    )
    sampling: SamplingSettings = section(SamplingSettings, copies=1, segment=50, rounds=20)
    replay: ReplaySettings = section(ReplaySettings)
    algo: DiscountSettings = section(DiscountSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.replay.n_steps > (self.sampling.segment or self.replay.n_steps):
            raise UserError(
                f"replay.n_steps ({self.replay.n_steps}) is above sampling.segment "
                f"({self.sampling.segment}), and rewards are summed within a segment; lengthen it"
            )
