"""The settings of each component. A component's defaults are stated here and nowhere else."""

from dataclasses import dataclass
from typing import Literal

from meta_mb.core.errors import UserError
from meta_mb.core.settings.schema import Section, setting

Activation = Literal["tanh", "relu", "silu"]


@dataclass(frozen=True)
class PolicySettings(Section):
    """The policy: Gaussian, in units of half the action range, or categorical."""

    hidden_sizes: tuple[int, ...] = setting((64, 64), "widths of the hidden layers", least=1)
    activation: Activation = setting("tanh", "activation of the hidden layers")
    cell: Literal["none", "lstm", "gru"] = setting("none", "a recurrent layer before those")
    cell_size: int = setting(64, "width of the recurrent layer", least=1)
    init_log_std: float = setting(-0.9, "log of the first exploration noise", least=-20, most=5)
    min_log_std: float = setting(-1.2, "floor of that log", least=-20, most=5)
    output_scale: float = setting(0.01, "factor on the last layer's first weights", least=0)
    observation_scaling: Literal["first", "running", "none"] = setting(
        "running", "standardise observations by the first real batch, by all so far, or not at all"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.init_log_std < self.min_log_std:
            raise UserError(
                f"policy.init_log_std ({self.init_log_std}) is below policy.min_log_std "
                f"({self.min_log_std}); lower the floor too"
            )


@dataclass(frozen=True)
class ModelSettings(Section):
    """The dynamics ensemble and its fitting."""

    members: int = setting(5, "networks in the ensemble", least=1)
    hidden_sizes: tuple[int, ...] = setting((128, 128, 128), "widths of the hidden layers", least=1)
    activation: Activation = setting("silu", "activation of the hidden layers")
    probabilistic: bool = setting(True, "predict a variance too, instead of one fixed residual")
    noise: float = setting(1.0, "noise on imagined steps, in model deviations", least=0)
    state_margin: float = setting(
        0.25, "how far imagined states may leave the data's range, as a share of it", least=0
    )
    buffer_size: int = setting(100_000, "newest real steps that are kept", least=10)
    holdout_share: float = setting(0.1, "share that a member never trains on", above=0, most=0.5)
    recent_share: float = setting(
        0.3, "share of a minibatch taken from the newest data", least=0, most=1
    )
    batch_size: int = setting(128, "transitions in a minibatch", least=1)
    epoch_steps: int = setting(200, "minibatches in an epoch", least=1)
    max_epochs: int = setting(5, "most epochs after new data arrives", least=1)
    patience: int = setting(3, "epochs without hold-out gain that stop a member", least=1)
    learning_rate: float = setting(2e-3, "Adam's rate when new data arrives", above=0)
    final_learning_rate: float = setting(1e-4, "Adam's rate at the end of max_epochs", least=0)


@dataclass(frozen=True)
class CollectSettings(Section):
    """Real episodes."""

    episodes: int = setting(10, "episodes in a round", least=1)
    rounds: int = setting(1, "rounds before each model fit", least=1)
    random_rounds: int = setting(1, "first rounds that act uniformly at random", least=0)


@dataclass(frozen=True)
class MetaCollectSettings(CollectSettings):
    """Real episodes, of a policy before and after it adapts."""

    unadapted_share: float = setting(
        0.2, "share of episodes run before adaptation; adapted ones run the rest", least=0, most=1
    )


@dataclass(frozen=True)
class ImproveSettings(Section):
    """Policy steps inside the model."""

    steps: int = setting(14, "policy steps in an iteration", least=0)
    final_steps: int | None = setting(None, "if set, the count moves linearly to this", least=0)
    ramp_iterations: int = setting(20, "iterations that it takes to reach final_steps", least=1)
    interleave: bool = setting(False, "spread the policy steps between the model's epochs")
    tasks: int = setting(5, "groups of rollouts, each with its own baseline", least=1)
    rollouts: int = setting(20, "imagined rollouts in a group", least=1)
    horizon: int | None = setting(None, "steps in a rollout; none: as real episodes", least=1)
    recent_start_share: float = setting(
        0.0, "share of rollouts that start at recent real states, not at resets", least=0, most=1
    )
    recent_states: int = setting(10_000, "how many real states count as recent", least=1)
    rivals: int = setting(
        3, "new policies that are tried early on; one that imagines more takes over", least=0
    )
    rival_gap: int = setting(56, "policy steps before each rival", least=1)
    rival_steps: int = setting(20, "policy steps that a rival is trained for", least=1)

    def steps_at(self, iteration: int) -> int:
        """The number of policy steps in an iteration, counted from 0."""
        if self.final_steps is None:
            return self.steps
        progress = min(1.0, iteration / self.ramp_iterations)
        return round(self.steps + progress * (self.final_steps - self.steps))


@dataclass(frozen=True)
class AdvantageSettings(Section):
    """Returns and advantages."""

    discount: float = setting(0.99, "discount factor γ", least=0, most=1)
    gae_lambda: float = setting(0.95, "λ of generalised advantage estimation", least=0, most=1)
    normalize: bool = setting(True, "standardise the advantages of each task")


@dataclass(frozen=True)
class AdaptationSettings(Section):
    """MAML's inner gradient steps."""

    steps: int = setting(1, "inner steps", least=1)
    step_size: float = setting(0.2, "size of an inner step", least=0)
    learn_step_sizes: bool = setting(False, "learn a step size for each weight, starting from that")
    rollouts: int | None = setting(
        None, "episodes of a task for an inner step; none: as for the outer step", least=1
    )
    estimator: Literal["likelihood", "lvc", "dice"] = setting(
        "likelihood", "inner objective; they give the same step, but differ in its derivative"
    )
    first_order: bool = setting(False, "treat the inner gradient as a constant")


@dataclass(frozen=True)
class TaskSettings(Section):
    """The real episodes of an iteration, in a task family."""

    count: int = setting(6, "tasks in an iteration", least=1)
    episodes: int = setting(10, "episodes of a task for the outer step", least=1)


@dataclass(frozen=True)
class TrialSettings(Section):
    """RL²'s trials: episodes of one task in a row, through which the policy remembers."""

    count: int = setting(128, "trials in an iteration, each on a task of its own", least=1)
    episodes: int = setting(2, "episodes in a trial", least=1)
    groups: int = setting(2, "groups of trials, each with its own baseline and core", least=1)
    least_noisy_share: float = setting(
        1.0,
        "each trial explores on a share of its steps, drawn between this and 1",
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
class TRPOSettings(Section):
    """The trust-region update."""

    max_kl: float = setting(0.02, "largest mean KL divergence of a step", above=0)
    cg_steps: int = setting(10, "conjugate-gradient steps", least=1)
    damping: float = setting(0.01, "added to the Fisher matrix's diagonal", least=0)
    fisher_samples: int = setting(4000, "about how many states estimate that matrix", least=1)
    max_backtracks: int = setting(10, "shorter steps tried before the step is given up", least=0)


@dataclass(frozen=True)
class TRPOMAMLSettings(TRPOSettings):
    """The trust-region update, taken through the adaptation."""

    exact_fisher: bool = setting(
        False, "use the adapted policies' Fisher matrix, not the unadapted one's; slower"
    )


@dataclass(frozen=True)
class VPGSettings(Section):
    """The plain policy-gradient update."""

    learning_rate: float = setting(1e-3, "Adam's rate", above=0)


@dataclass(frozen=True)
class PPOSettings(VPGSettings):
    """The clipped update."""

    clip: float = setting(0.2, "how far a likelihood ratio may move from 1", above=0)
    epochs: int = setting(5, "full-batch Adam steps on each batch", least=1)


@dataclass(frozen=True)
class ProMPSettings(PPOSettings):
    """The clipped update through the adaptation, with a penalty on moving the policy before it."""

    inner_kl_weight: float = setting(5e-4, "weight of that penalty, or its first value", least=0)
    inner_kl_target: float | None = setting(
        None, "if set, the weight is doubled or halved to keep InnerKL near this", above=0
    )


@dataclass(frozen=True)
class SnapshotSettings(Section):
    """Which snapshots are kept beside the newest."""

    mode: Literal["last", "best", "gap", "all"] = setting(
        "last", "also keep: nothing, the best iteration, every gap-th, or all"
    )
    gap: int = setting(10, "iterations between kept snapshots in mode gap", least=1)
