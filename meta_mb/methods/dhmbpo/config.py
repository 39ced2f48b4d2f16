"""The hyperparameters and presets of DHMBPO."""

from collections.abc import Iterator
from dataclasses import dataclass

from meta_mb.core import EnvSpec, UserError
from meta_mb.core.settings import (
    DiscountSettings,
    EvaluationSettings,
    ModelReplaySettings,
    ModelSettings,
    PolicySettings,
    RateSettings,
    ReplaySettings,
    SamplingSettings,
    Section,
    section,
    setting,
    step_budget,
)
from meta_mb.core.settings.presets import PLAIN_FIT, RAW_REWARDS, Changes
from meta_mb.core.settings.step_limits import has_time_limit

_WIDE = 60  # observations
_MANY_ACTIONS = 6
_MANY_JOINTS: Changes = {  # such bodies topple under much noise
    "model": {"weight_decay": 0.1, "learning_rate": 5e-3},
    "algo": {"target_entropy": -1},
}
_REPLAY: Changes = {"warm_up": 3000, "minibatch_size": 128}
_MODEL: Changes = {
    "members": 4,
    "norm": "rms",
    "probabilistic": False,
    "reward": "learned",
    "terminated": "learned",
    "termination_sizes": (64, 64),
    "terminal_rows": 64,
    "terminal_reward": True,
    "loss": "log",
    "reward_share": 0.1,
    "weight_decay": 0.01,
    "recent_share": 0.2,
    "max_epochs": 3,
    "epoch_steps": 500,
}


@dataclass(frozen=True)
class WarmUpReplaySettings(ReplaySettings):
    """Replay of single transitions, and the random actions that give the first."""

    noise_exponent: float = setting(
        1.0,
        "β of the warm-up's colored noise, after 500 steps of white: 0 is white, 1 pink, 2 red",
        least=0,
        most=2,
    )
    early_episode_steps: int | None = setting(
        None,
        "a training episode is truncated after so many steps, or after a tenth of the run's steps "
        "so far if that is more; none: never",
        least=1,
    )


@dataclass(frozen=True)
class DistributionSettings(Section):
    """Distribution rollouts: long ones from real states, which give the states to train on."""

    steps_held = "capacity, rollouts horizon"

    horizon: int = setting(20, "steps in a distribution rollout", least=1)
    rollouts: int = setting(128, "rollouts in a batch", least=1)
    every: int = setting(20, "updates after each batch; they are one compiled call", least=1)
    capacity: int = setting(12_800, "newest states of theirs that are kept", least=1)


@dataclass(frozen=True)
class DHMBPOSettings(RateSettings, DiscountSettings):
    """The update of the actor and the critics, on training rollouts."""

    discount: float = setting(0.995, "discount factor γ", least=0, most=0.9999, aka="gamma")
    horizon: int = setting(5, "steps in a training rollout", least=1)
    critics: int = setting(2, "value networks", least=2, architecture=True, aka="n_critics")
    hidden_sizes: tuple[int, ...] = setting(
        (128, 128, 128), "widths of the critics' layers", least=1, sizes="layers"
    )
    action_values: bool = setting(
        False, "the critics take the action too: Q(s, a), not V(s)", architecture=True
    )
    actor_uses_targets: bool = setting(True, "the actor bootstraps from the target critics")
    dropout: float = setting(0.0, "the critics' dropout rate", least=0, most=0.5)
    learning_rate: float = setting(1e-3, "learning rate of the policy", above=0, aka="lr")
    critic_rate: float = setting(2e-3, "learning rate of the critics", above=0)
    halving_updates: int | None = setting(
        15_000, "both rates fall as 1/(1 + updates/this), down to a fifth; none keeps them", least=1
    )
    max_gradient_norm: float | None = setting(
        None, "the policy's gradients are clipped to this norm", above=0, aka="max_grad_norm"
    )
    averaged_updates: int = setting(
        2000, "the policy is the actor's moving average over so many; 1 for none", least=1
    )
    target_rate: float = setting(
        0.01, "Polyak averaging rate of the target critics", above=0, most=1, aka="tau"
    )
    bound_rate: float = setting(
        1e-3, "rate of the moving average that gives the bounds of values", above=0, most=1
    )
    temperature: float = setting(
        0.1, "the entropy's first weight, in scaled rewards", above=0, aka="alpha ent_coef"
    )
    min_temperature: float = setting(
        0.003, "its floor, so that exploration goes on while no reward is in sight", least=0
    )
    temperature_rate: float = setting(3e-3, "learning rate of its log; 0 keeps it", least=0)
    target_entropy: float = setting(-0.5, "for each action, in nats")


@dataclass(frozen=True)
class DHMBPORunSettings(ModelReplaySettings):
    """The defaults are those for episodes of 1000 steps or more."""

    total_steps: int = step_budget(50_000)
    scale_to_task: bool = setting(
        True,
        "shorter episodes get a lower discount, a shorter warm-up and more frequent fits; over "
        f"{_WIDE} observations get model.ignore_impulses; over {_MANY_ACTIONS} actions get less "
        "entropy and a probabilistic model",
    )
    evaluation: EvaluationSettings = section(EvaluationSettings, every=2500)
    policy: PolicySettings = section(
        PolicySettings,
        hidden_sizes=(128, 128),
        activation="silu",
        std="state",
        squash=True,
        init_log_std=-0.5,
        min_log_std=-10,
        observation_scaling="running",
    )
    sampling: SamplingSettings = section(SamplingSettings, copies=1, segment=500)
    replay: WarmUpReplaySettings = section(WarmUpReplaySettings, **_REPLAY)
    model: ModelSettings = section(ModelSettings, **_MODEL)
    distribution: DistributionSettings = section(DistributionSettings)
    algo: DHMBPOSettings = section(DHMBPOSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.replay.minibatch_size < self.model.members:
            raise UserError(
                f"replay.minibatch_size ({self.replay.minibatch_size}) is below model.members "
                f"({self.model.members}), and each member imagines a part of it; raise it"
            )

    def situational(self) -> Iterator[Changes]:
        yield from super().situational()
        if self.algo.schedule != "constant":
            yield {"algo": {"halving_updates": None}}

    def for_episodes(self, spec: EnvSpec) -> Iterator[Changes]:
        """The discount looks over a fifth of an episode, as in TD-MPC2 (Hansen et al. 2024)."""
        yield from super().for_episodes(spec)
        steps = spec.horizon if has_time_limit(spec) else 200  # its own episodes may be short
        if spec.plain.observation_size > _WIDE and self.scale_to_task:
            yield {"model": {"ignore_impulses": True}}
        if spec.action_size > _MANY_ACTIONS and self.scale_to_task:
            yield _MANY_JOINTS
            # One variance for all states would hide which steps risk a fall.
            if not self.explicit() & {"model.probabilistic", "model.loss"}:
                yield {"model": {"probabilistic": True, "loss": "mean"}}
        if self.scale_to_task and steps < 1000:
            discount = round(max(0.95, 1 - 5 / steps), 4) if has_time_limit(spec) else 0.99
            yield {
                "algo": {"discount": discount},
                "replay": {"warm_up": max(600, 3 * steps)},  # a history is found before that
                "sampling": {"segment": max(100, steps // 2)},
                "model": {"epoch_steps": max(200, steps // 2)},
            }


@dataclass(frozen=True)
class CodedDistributionSettings(DistributionSettings):
    """Distribution rollouts, each under one code of a task."""

    swapped_codes: float = setting(
        0.5, "fraction of start states that get another stored step's code", least=0, most=1
    )


@dataclass(frozen=True)
class MetaDHMBPOSettings(DHMBPORunSettings):
    takes_context = True

    evaluation: EvaluationSettings = section(EvaluationSettings, every=5000, episodes=10)
    replay: WarmUpReplaySettings = section(WarmUpReplaySettings, **_REPLAY, early_episode_steps=200)
    model: ModelSettings = section(
        ModelSettings,
        **_MODEL | {"context_size": 4, "reward_share": 0.25, "terminal_reward": False},
    )
    distribution: CodedDistributionSettings = section(CodedDistributionSettings)

    def for_episodes(self, spec: EnvSpec) -> Iterator[Changes]:
        """The warm-up meets ten tasks, and each fit two more."""
        steps = spec.horizon if has_time_limit(spec) else 200
        if self.scale_to_task and steps < 1000:
            yield {
                "replay": {"warm_up": min(3000, max(600, 10 * steps))},
                "sampling": {"segment": min(500, max(100, 2 * steps))},
            }
        yield from super().for_episodes(spec)  # of two changes to a setting, the first holds


_PAPER_LAYERS = {"hidden_sizes": (256, 256, 256)}
PAPER: Changes = {
    "total_steps": 500_000,
    "scale_to_task": False,
    "policy": _PAPER_LAYERS
    | {"std_transform": "softplus", "init_log_std": 0, "min_log_std": -20}
    | {"observation_scaling": "running"},
    "sampling": RAW_REWARDS | {"segment": 1000},
    "replay": {"warm_up": 5000, "minibatch_size": 256, "noise_exponent": 0},
    "model": PLAIN_FIT
    | _PAPER_LAYERS
    | {"members": 8, "norm": "layer", "terminated": "auto", "reward_share": 0}
    | {"terminal_reward": False}
    | {"weight_decay": 5e-4, "holdout_share": 0.2, "batch_size": 2048}
    | {"epoch_steps": 60, "max_epochs": 70, "patience": 14},
    "distribution": {"capacity": 51_200, "rollouts": 256},
    "algo": _PAPER_LAYERS
    | dict.fromkeys(("learning_rate", "critic_rate", "temperature_rate", "bound_rate"), 3e-4)
    | {"critics": 5, "action_values": True, "actor_uses_targets": False, "halving_updates": None}
    | {"target_rate": 0.005, "target_entropy": -1, "averaged_updates": 1, "dropout": 0.001}
    | {"min_temperature": 0},
}
