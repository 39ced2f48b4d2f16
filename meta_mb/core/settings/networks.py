"""The settings of the policy and the dynamics model."""

from dataclasses import dataclass
from typing import Any, Literal

from meta_mb.core.errors import UserError
from meta_mb.core.settings.schema import Section, setting

Activation = Literal["tanh", "relu", "silu"]
_RULE_FORMS = "auto|learned|MODULE:NAME"
_RULE = "the environment's function if it has one, or learned, or a function as module:name"
Encoder = Literal["small", "nature", "impala", "none"]


def encoder_setting() -> Any:
    return setting(
        "small", "the CNN for images; none takes their pixels as a vector", architecture=True
    )


@dataclass(frozen=True)
class PolicySettings(Section):
    """The policy: Gaussian, in units of half the action range, or categorical."""

    hidden_sizes: tuple[int, ...] = setting(
        (64, 64),
        "widths of the hidden layers",
        least=1,
        architecture=True,
        sizes="layers",
        aka="net_arch",
    )
    activation: Activation = setting("tanh", "activation of the hidden layers", architecture=True)
    cell: Literal["none", "lstm", "gru"] = setting(
        "none", "a recurrent layer before those", architecture=True
    )
    cell_size: int = setting(
        64, "width of the recurrent layer", least=1, architecture=True, sizes="cell"
    )
    encoder: Encoder = encoder_setting()
    stochastic: bool = setting(True, "explore by drawing actions; if not, take the likeliest")
    std: Literal["learned", "constant", "state"] = setting(
        "learned",
        "the Gaussian's standard deviation: a learned vector, fixed, or a network output",
        architecture=True,
    )
    std_transform: Literal["exp", "softplus"] = setting(
        "exp", "what keeps the standard deviation positive", architecture=True
    )
    squash: bool = setting(
        False, "bound actions by tanh instead of clipping them", architecture=True
    )
    init_log_std: float = setting(
        -0.9, "log of the initial standard deviation", least=-20, most=5, aka="log_std_init"
    )
    min_log_std: float = setting(-1.2, "floor of that log", least=-20, most=5)
    output_scale: float = setting(0.01, "factor on the last layer's first weights", least=0)
    observation_scaling: Literal["running", "compensated", "first", "none"] = setting(
        "compensated",
        "observation normalisation: by running statistics; the same, with the first layer "
        "corrected so that behaviour stays; by the first batch; or not at all",
        aka="normalize_observations",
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

    steps_held = "buffer_size, members epoch_steps batch_size"

    members: int = setting(
        5, "networks in the ensemble", least=1, architecture=True, aka="ensemble_size"
    )
    elites: int | None = setting(None, "imagine with at most so many best ones; none: all", least=1)
    hidden_sizes: tuple[int, ...] = setting(
        (128, 128, 128), "widths of the hidden layers", least=1, architecture=True, sizes="layers"
    )
    activation: Activation = setting("silu", "activation of the hidden layers", architecture=True)
    norm: Literal["none", "rms", "layer"] = setting(
        "none", "normalisation before each activation", architecture=True
    )
    cell: Literal["none", "lstm", "gru"] = setting(
        "none", "a recurrent layer beside the inputs", architecture=True
    )
    cell_size: int = setting(
        32, "width of the recurrent layer", least=1, architecture=True, sizes="cell"
    )
    window: int = setting(8, "steps in a sequence that it is trained on", least=2)
    context_size: int = setting(
        0,
        "numbers in the code of the task that each member infers, as in CaDM; 0: none",
        least=0,
        architecture=True,
        aka="latent_size",
    )
    context_hidden_sizes: tuple[int, ...] = setting(
        (64, 64), "widths of the context encoder's layers", least=1, architecture=True
    )
    context_memory: float = setting(
        25.0, "steps over which what was inferred fades, so that a change is followed", least=1
    )
    context_draws: int = setting(16, "earlier transitions that give a code in training", least=1)
    context_span: int = setting(200, "they are drawn among so many last steps", least=1)
    reward: str = setting(
        "auto", f"imagined rewards: {_RULE}", architecture=True, metavar=_RULE_FORMS
    )
    terminated: str = setting(
        "auto", f"imagined terminations: {_RULE}", architecture=True, metavar=_RULE_FORMS
    )
    termination_sizes: tuple[int, ...] = setting(
        (32,), "widths of the termination classifier's layers", least=1, architecture=True
    )
    terminal_rows: int = setting(
        0,
        "further rows in its minibatch, of terminations and the three steps before them; "
        "0: terminations weigh more instead",
        least=0,
    )
    terminal_reward: bool = setting(
        False,
        "if both are learned, imagine a reward for terminating only with the termination",
        architecture=True,
    )
    probabilistic: bool = setting(
        True, "predict a variance too, instead of one fixed residual", architecture=True
    )
    ignore_impulses: bool = setting(
        False, "leave out observations that are brief impulses, such as contact forces"
    )
    noise: float = setting(
        1.0, "noise on imagined steps, in predicted standard deviations", least=0
    )
    state_margin: float = setting(
        0.25, "how far imagined states may leave the data's range, as a fraction of it", least=0
    )
    divergence_margin: float = setting(
        1.0, "a step that goes this many such ranges further cuts its rollout short", least=0
    )
    buffer_size: int = setting(100_000, "newest real steps that are kept", least=10)
    holdout_share: float = setting(0.1, "fraction held out for validation", above=0, most=0.5)
    recent_share: float = setting(
        0.3, "fraction of a minibatch taken from the newest data", least=0, most=1
    )
    loss: Literal["mean", "log"] = setting(
        "mean",
        "of a deterministic model: each output's mean squared error, or its log",
        architecture=True,
    )
    reward_share: float = setting(
        0.0, "least fraction of the loss that is a learned reward's", least=0, most=0.9
    )
    weight_decay: float = setting(0.0, "decoupled weight decay, as in AdamW", least=0)
    batch_size: int = setting(128, "transitions in a minibatch", least=1)
    epoch_steps: int = setting(200, "minibatches in an epoch", least=1)
    epoch_passes: float | None = setting(
        None, "if set, an epoch is at most so many passes over the data, or 50 minibatches", above=0
    )
    max_epochs: int = setting(5, "most epochs after new data arrives", least=1)
    patience: int = setting(3, "early stopping: epochs without hold-out gain", least=1)
    learning_rate: float = setting(2e-3, "learning rate when new data arrives", above=0)
    final_learning_rate: float = setting(1e-4, "learning rate at the end of max_epochs", least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.loss == "log" and self.probabilistic:
            raise UserError(
                "model.loss log is for a deterministic model; set model.loss to mean, or "
                "model.probabilistic to false"
            )
        if self.context_size and self.cell != "none":
            raise UserError("a model has a context or a cell; set model.cell to none")
        for name in ("reward", "terminated"):
            if (value := getattr(self, name)) not in ("auto", "learned") and ":" not in value:
                raise UserError(f"model.{name} must be auto, learned or module:name, not {value!r}")
