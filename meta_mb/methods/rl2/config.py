"""The hyperparameters and presets of RL²."""

from collections.abc import Iterator
from dataclasses import dataclass

from meta_mb.core import EnvSpec, UserError
from meta_mb.core.settings import (
    AdvantageSettings,
    EvaluationSettings,
    PolicyRunSettings,
    PolicySettings,
    PPOSettings,
    Section,
    ValueSettings,
    section,
    setting,
    step_budget,
)
from meta_mb.core.settings.presets import (
    CONSTANT_RATE,
    GLOROT_POLICY,
    RAW_REWARDS,
    WHOLE_RETURNS,
    Changes,
)


@dataclass(frozen=True)
class TrialSettings(Section):
    """RL²'s trials: episodes of one task in a row, through which the hidden state is kept."""

    count: int = setting(128, "trials in an iteration, each on a task of its own", least=1)
    episodes: int = setting(2, "episodes in a trial", least=1)
    groups: int = setting(2, "groups of trials, each with its own baseline and core", least=1)
    reward_scaling: bool = setting(
        True, "take a large offset off the rewards, and divide them by a running scale"
    )
    least_noisy_share: float = setting(
        1.0,
        "each trial explores on a fraction of its steps, drawn between this and 1",
        above=0,
        most=1,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.count % self.groups:
            raise UserError(
                f"trials.count ({self.count}) must be a multiple of trials.groups ({self.groups})"
            )


@dataclass(frozen=True)
class RL2Settings(PolicyRunSettings):
    steps_held = "trials.count trials.episodes horizon"
    is_slow_to_score = True

    total_steps: int = step_budget(3_000_000)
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

    def for_episodes(self, spec: EnvSpec) -> Iterator[Changes]:
        yield from super().for_episodes(spec)
        if spec.images:  # all of an iteration's are in memory at once
            yield {"trials": {"count": 16}, "algo": {"minibatch_size": 256}}

    def fresh_episodes(self) -> int:
        return self.trials.count * self.trials.episodes


PRESETS: Changes = {
    "small": {
        "policy": {
            "cell_size": 32,
            "hidden_sizes": (32,),
            "init_log_std": -1.2,
            "min_log_std": -1.5,
        },
        "trials": {"count": 64, "least_noisy_share": 0.02},
        "advantages": {"discount": 0.97, "gae_lambda": 0.8},
        "algo": {"learning_rate": 3e-3},
    },
}

PAPER: Changes = {
    "total_steps": 40_000_000,
    "policy": GLOROT_POLICY | {"cell": "lstm", "cell_size": 64, "hidden_sizes": ()},
    "trials": RAW_REWARDS | {"count": 100, "groups": 1},
    "advantages": WHOLE_RETURNS,
    "value": {"kind": "linear"},
    "algo": CONSTANT_RATE | {"learning_rate": 1e-3, "epochs": 5, "minibatch_size": None},
}
