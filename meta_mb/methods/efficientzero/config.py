"""The hyperparameters and presets of EfficientZero and MuZero."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from meta_mb.core import EnvSpec
from meta_mb.core.settings import (
    LatentRunSettings,
    LatentSettings,
    Section,
    SequenceAlgoSettings,
    SequenceReplaySettings,
    section,
    setting,
)
from meta_mb.core.settings.networks import Encoder, encoder_setting
from meta_mb.core.settings.presets import (
    ATARI_100K,
    CONSTANT_RATE,
    DM_CONTROL,
    Changes,
    amended,
    is_grid,
    random_shift,
)


@dataclass(frozen=True)
class EfficientZeroNetworkSettings(LatentSettings):
    latent_size: int = setting(64, "width of a latent state", least=2, architecture=True)
    stack: int = setting(
        1, "newest observations that a latent state is made from", least=1, architecture=True
    )
    encoder: Encoder = encoder_setting()
    noisy_std: float = setting(
        0.0,
        "σ₀ of noisy networks, in the reward, value and policy heads; 0: none",
        least=0,
        architecture=True,
    )


@dataclass(frozen=True)
class TreeSettings(Section):
    """What both kinds of MCTS share."""

    simulations: int = setting(
        32, "nodes that MCTS adds to its tree", least=1, most=1000, aka="num_simulations"
    )
    candidates: int = setting(
        8, "continuous root actions; also the most in sequential halving", least=2
    )
    branches: int = setting(3, "continuous actions at each other node, with the mean", least=1)
    wide_share: float = setting(
        0.5, "fraction of continuous candidates with triple standard deviation", least=0, most=1
    )
    temperature: float = setting(1.0, "factor on the root's Gumbel noise when exploring", least=0)
    final_temperature: float = setting(0.25, "what it falls to, linearly", least=0)
    temperature_steps: int = setting(20_000, "real steps until it has fallen", least=1)

    def temperature_at(self, steps: int) -> float:
        done = min(1, steps / self.temperature_steps)
        return self.temperature + done * (self.final_temperature - self.temperature)


@dataclass(frozen=True)
class MCTSSettings(TreeSettings):
    """Gumbel MCTS."""

    visit_offset: float = setting(50.0, "c_visit in (c_visit + most visits) · c_scale", least=0)
    value_scale: float = setting(0.1, "c_scale; the product weighs values against priors", above=0)


@dataclass(frozen=True)
class PUCTSettings(TreeSettings):
    """MuZero's MCTS. An action is drawn in proportion to its visits^(1/temperature)."""

    pb_c_init: float = setting(1.25, "c₁ of PUCT, which weighs priors against values", above=0)
    dirichlet_alpha: float = setting(0.3, "concentration of the root's Dirichlet noise", above=0)
    dirichlet_fraction: float = setting(0.25, "its part in the root's prior", least=0, most=1)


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
    weight_decay: float = setting(0.0, "decoupled weight decay, as in AdamW", least=0)


# On a grid, the networks would learn its few thousand positions by heart, and the policy settle.
_GRID: Changes = {
    "search": {"simulations": 16},
    "replay": {"minibatch_size": 64, "updates_per_step": 0.25},
    "algo": {"reanalysed": 32, "n_steps": 2, "discount": 0.97, "schedule": "cosine"}
    | {"weight_decay": 0.5, "value_weight": 2, "entropy_weight": 0.05},
}


@dataclass(frozen=True)
class EfficientZeroSettings(LatentRunSettings):
    steps_held = "replay.minibatch_size algo.unroll, replay.minibatch_size algo.n_steps"
    on_grids = amended(_GRID, search={"final_temperature": 1}, algo={"consistency_weight": 0.5})

    policy: EfficientZeroNetworkSettings = section(
        EfficientZeroNetworkSettings, hidden_sizes=(128, 128)
    )
    search: TreeSettings = section(MCTSSettings)
    replay: SequenceReplaySettings = section(
        SequenceReplaySettings,
        capacity=200_000,
        updates_per_step=0.4,
        minibatch_size=128,
        priority_power=0.6,
        refresh_every=16,
    )
    algo: EfficientZeroAlgoSettings = section(EfficientZeroAlgoSettings, max_gradient_norm=5)

    def for_episodes(self, spec: EnvSpec) -> Iterator[Changes]:
        """Large images take random shifts and small minibatches, and grids take regularisation."""
        yield from super().for_episodes(spec)
        if spec.images and self.policy.encoder != "none":
            yield random_shift(spec)
            if spec.observation_size > 2000:
                yield {
                    "replay": {"minibatch_size": 32, "updates_per_step": 0.2},
                    "algo": {"reanalysed": 32},
                }
            elif is_grid(spec):
                yield amended(self.on_grids, algo={"schedule_steps": self.total_steps})


@dataclass(frozen=True)
class MuZeroSettings(EfficientZeroSettings):
    on_grids = _GRID

    search: PUCTSettings = section(PUCTSettings)
    algo: EfficientZeroAlgoSettings = section(
        EfficientZeroAlgoSettings, max_gradient_norm=5, consistency_weight=0
    )


_ATARI: Changes = ATARI_100K | {
    "policy": {"encoder": "impala", "hidden_sizes": (256, 256), "latent_size": 256},
    "search": {"simulations": 50, "temperature_steps": 75_000},
    "replay": {"warm_up": 2000, "updates_per_step": 1, "minibatch_size": 256, "random_shift": 4},
    "algo": {"learning_rate": 3e-4, "discount": 0.988, "target_every": 200, "reanalysed": 256},
}
PRESETS: Changes = {
    # Values weigh more in the search, or the policy stays wide and pays for its large actions.
    "control": DM_CONTROL
    | {"search": {"temperature_steps": 80_000, "value_scale": 0.4}, "algo": {"discount": 0.98}},
    "short": {"search": {"value_scale": 0.4}, "algo": {"discount": 0.95}},
    "atari": _ATARI | {"search": _ATARI["search"] | {"simulations": 16}},
}
MUZERO_PRESETS: Changes = {"short": {"algo": {"discount": 0.95}}, "atari": _ATARI}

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

MUZERO_PAPER: Changes = {
    "total_steps": 50_000_000,
    "policy": {"hidden_sizes": (256, 256), "latent_size": 256, "bins": 601}
    | {"reward_limit": 300, "observation_scaling": "none"},
    "search": {"simulations": 50, "dirichlet_alpha": 0.25, "temperature_steps": 37_500_000},
    "replay": {"minibatch_size": 1024, "priority_power": 1, "correction_power": 1},
    "algo": {"discount": 0.997, "n_steps": 10, "reward_scaling": False, "reanalysed": 0}
    | {"value_weight": 1, "entropy_weight": 0, "max_gradient_norm": None},
}
