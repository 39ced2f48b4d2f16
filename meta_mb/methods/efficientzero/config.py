"""The hyperparameters and presets of EfficientZero."""

from dataclasses import dataclass
from typing import Literal

from meta_mb.core.settings import (
    LatentRunSettings,
    LatentSettings,
    Section,
    SequenceAlgoSettings,
    SequenceReplaySettings,
    section,
    setting,
)
from meta_mb.core.settings.presets import CONSTANT_RATE, DM_CONTROL, Changes


@dataclass(frozen=True)
class EfficientZeroNetworkSettings(LatentSettings):
    latent_size: int = setting(64, "width of a latent state", least=2, architecture=True)
    stack: int = setting(
        1, "newest observations that a latent state is made from", least=1, architecture=True
    )


@dataclass(frozen=True)
class MCTSSettings(Section):
    """Gumbel MCTS."""

    simulations: int = setting(
        32, "nodes that MCTS adds to its tree", least=1, most=1000, aka="num_simulations"
    )
    candidates: int = setting(8, "most root actions in sequential halving", least=2)
    branches: int = setting(3, "continuous actions at each other node, with the mean", least=1)
    wide_share: float = setting(
        0.5, "fraction of continuous candidates with triple standard deviation", least=0, most=1
    )
    visit_offset: float = setting(50.0, "c_visit in (c_visit + most visits) · c_scale", least=0)
    value_scale: float = setting(0.1, "c_scale; the product weighs values against priors", above=0)
    temperature: float = setting(1.0, "factor on the root's Gumbel noise when exploring", least=0)
    final_temperature: float = setting(0.25, "what it falls to, linearly", least=0)
    temperature_steps: int = setting(20_000, "real steps until it has fallen", least=1)

    def temperature_at(self, steps: int) -> float:
        done = min(1, steps / self.temperature_steps)
        return self.temperature + done * (self.final_temperature - self.temperature)


@dataclass(frozen=True)
class EfficientZeroAlgoSettings(SequenceAlgoSettings):
    unroll: int = setting(5, "steps of the model that are trained together", least=1)
    n_steps: int = setting(5, "most rewards in a value target", least=1)
    gae_lambda: float = setting(1.0, "λ of those targets; 1: plain n-step", least=0, most=1)
    target_every: int = setting(50, "updates between copies of the target network", least=1)
    reanalysed: int = setting(64, "stalest states of an update that get reanalysis", least=0)
    search_values_after: int | None = setting(
        None, "updates after which older states take the search's value as their target", least=0
    )
    recent_steps: int = setting(20_000, "newest transitions, which never do", least=0)
    policy_target: Literal["weighted", "best"] = setting(
        "weighted", "for continuous actions: all candidates by their merit, or the chosen one"
    )
    value_weight: float = setting(0.5, "weight of the value's loss", least=0)
    consistency_weight: float = setting(2.0, "weight of the latent consistency loss", least=0)
    entropy_weight: float = setting(0.005, "weight of the entropy bonus", least=0)


@dataclass(frozen=True)
class EfficientZeroSettings(LatentRunSettings):
    steps_held = "replay.minibatch_size algo.unroll, replay.minibatch_size algo.n_steps"

    policy: EfficientZeroNetworkSettings = section(
        EfficientZeroNetworkSettings, hidden_sizes=(128, 128)
    )
    search: MCTSSettings = section(MCTSSettings)
    replay: SequenceReplaySettings = section(
        SequenceReplaySettings,
        capacity=200_000,
        updates_per_step=0.4,
        minibatch_size=128,
        priority_power=0.6,
        refresh_every=16,
    )
    algo: EfficientZeroAlgoSettings = section(EfficientZeroAlgoSettings, max_gradient_norm=5)


PRESETS: Changes = {
    # Values weigh more in the search, or the policy stays wide and pays for its large actions.
    "control": DM_CONTROL
    | {"search": {"temperature_steps": 80_000, "value_scale": 0.4}, "algo": {"discount": 0.98}},
    "short": {"search": {"value_scale": 0.4}, "algo": {"discount": 0.95}},
}

PAPER: Changes = {
    "total_steps": 200_000,
    "policy": {
        "action_repeat": 2,
        "hidden_sizes": (256, 256),
        "latent_size": 128,
        "bins": 51,
        "reward_limit": 2,
        "observation_scaling": "running",
    },
    "search": {"candidates": 16, "wide_share": 0.75, "temperature_steps": 200_000},
    "replay": {
        "warm_up": 4000,
        "updates_per_step": 0.5,
        "minibatch_size": 256,
        "priority_power": 1,
        "correction_power": 1,
        "refresh_every": 100,
    },
    "algo": CONSTANT_RATE
    | {
        "learning_rate": 3e-4,
        "max_gradient_norm": 5,
        "policy_target": "best",
        "discount": 0.994,
        "reward_scaling": False,
        "target_every": 200,
        "reanalysed": 256 * 6,
        "search_values_after": 40_000,
        "entropy_weight": 0.05,
    },
}
