"""The hyperparameters and presets of ReBRAC."""

from collections.abc import Iterator
from dataclasses import dataclass

from meta_mb.core import EnvSpec
from meta_mb.core.settings import (
    DiscountSettings,
    OfflineSettings,
    PolicySettings,
    RateSettings,
    section,
    setting,
)
from meta_mb.core.settings.presets import RAW_REWARDS, Changes


@dataclass(frozen=True)
class ReBRACSettings(RateSettings, DiscountSettings):
    """The update of TD3, with two penalties on the squared distance from the data's action."""

    hidden_sizes: tuple[int, ...] = setting(
        (128, 128, 128), "widths of the critics' layers", least=1, sizes="layers"
    )
    actor_penalty: float = setting(
        0.01, "its weight β₁ in the actor's loss; 1 − γ unless given", least=0, aka="beta1"
    )
    critic_penalty: float = setting(0.01, "its weight β₂ in the TD target", least=0, aka="beta2")
    target_rate: float = setting(
        0.01, "Polyak averaging rate of the target networks", above=0, most=1, aka="tau"
    )
    target_noise: float = setting(0.2, "target policy smoothing", least=0, aka="policy_noise")
    noise_clip: float = setting(0.5, "bound on that noise", least=0)
    policy_delay: int = setting(2, "critic updates for each of the actor's", least=1)


@dataclass(frozen=True)
class ReBRACRunSettings(OfflineSettings):
    """The policy's noise serves only to explore online."""

    total_steps: int = setting(100_000, "updates to make; online, real steps to train on", least=1)
    policy: PolicySettings = section(
        PolicySettings,
        hidden_sizes=(128, 128),
        activation="relu",
        std="constant",
        squash=True,
        init_log_std=-2.3,
        min_log_std=-10,
        observation_scaling="running",
    )
    algo: ReBRACSettings = section(ReBRACSettings)

    def for_episodes(self, spec: EnvSpec) -> Iterator[Changes]:
        """One action changes a value by about 1 − γ of its size, so the penalty weighs as much."""
        discount = self.algo.discount
        for changes in super().for_episodes(spec):
            if "algo.discount" not in self.explicit():
                discount = changes.get("algo", {}).get("discount", discount)
            yield changes
        yield {"algo": {"actor_penalty": round(1 - discount, 4)}}


_LAYERS = {"hidden_sizes": (256, 256, 256)}
PAPER: Changes = {
    "total_steps": 1_000_000,
    "policy": _LAYERS | {"observation_scaling": "none"},
    "sampling": RAW_REWARDS,
    "replay": {"minibatch_size": 1024},
    "model": {"state_margin": 100},
    "algo": _LAYERS | {"actor_penalty": 0.01, "target_rate": 0.005},
}
