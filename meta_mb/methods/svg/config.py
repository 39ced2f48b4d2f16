"""The hyperparameters and presets of SVG."""

from dataclasses import dataclass

from meta_mb.core.settings import (
    DiscountSettings,
    ModelReplaySettings,
    ModelSettings,
    PolicySettings,
    RateSettings,
    ReplaySettings,
    SamplingSettings,
    section,
    setting,
    step_budget,
)
from meta_mb.core.settings.presets import PLAIN_FIT, RAW_REWARDS, UNIT_NOISE, Changes


@dataclass(frozen=True)
class SVGSettings(RateSettings, DiscountSettings):
    """The stochastic value gradient."""

    hidden_sizes: tuple[int, ...] = setting(
        (64, 64), "widths of the value's layers", least=1, sizes="layers"
    )
    learning_rate: float = setting(3e-4, "learning rate of the policy", above=0)
    value_rate: float = setting(1e-3, "learning rate of the value function", above=0)
    discount: float = setting(0.98, "discount factor γ", least=0, most=1, aka="gamma")
    target_rate: float = setting(
        0.02, "Polyak averaging rate of the target network", above=0, most=1, aka="tau"
    )
    max_weight: float = setting(5.0, "largest importance weight", above=0)
    kl_weight: float = setting(
        0.01, "weight of a KL penalty on the policy's move in a call", least=0
    )


@dataclass(frozen=True)
class SVGRunSettings(ModelReplaySettings):
    total_steps: int = step_budget(50_000)
    policy: PolicySettings = section(
        PolicySettings, squash=True, init_log_std=-0.5, observation_scaling="running"
    )
    sampling: SamplingSettings = section(SamplingSettings, copies=1, segment=500)
    replay: ReplaySettings = section(ReplaySettings, capacity=25_000, reward_unit="returns")
    model: ModelSettings = section(ModelSettings, members=1)
    algo: SVGSettings = section(SVGSettings)


PAPER: Changes = {
    "total_steps": 200_000,
    "policy": UNIT_NOISE | {"hidden_sizes": (100, 100)},
    "sampling": RAW_REWARDS | {"segment": 4000},
    "replay": {"capacity": 25_000, "minibatch_size": 64, "updates_per_step": 62 / 4000},
    "model": PLAIN_FIT | {"hidden_sizes": (500, 500)},
    "algo": {"hidden_sizes": (400, 200), "learning_rate": 1e-4, "value_rate": 5e-4}
    | {"discount": 0.99, "kl_weight": 1e-3},
}
