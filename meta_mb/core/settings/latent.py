"""The settings of the methods that learn a model in a latent space."""

from dataclasses import dataclass
from typing import Literal

from meta_mb.core.errors import UserError
from meta_mb.core.settings.keeping import EvaluationSettings
from meta_mb.core.settings.runs import RunSettings
from meta_mb.core.settings.sampling import SegmentSettings, SequenceReplaySettings
from meta_mb.core.settings.schema import Section, section, setting
from meta_mb.core.settings.updates import AdamSettings


@dataclass(frozen=True)
class LatentSettings(Section):
    """What all agents with a latent model have."""

    action_repeat: int = setting(1, "real steps for which each action is held", least=1)
    hidden_sizes: tuple[int, ...] = setting((64, 64), "widths of the hidden layers", least=1)
    bins: int = setting(41, "of a predicted reward or value", least=3)
    reward_limit: float = setting(1.0, "largest reward that they cover, after scaling", above=0)
    value_limit: float = setting(300.0, "largest value that they cover, after scaling", above=0)
    observation_scaling: Literal["running", "none"] = setting(
        "running", "standardise observations, except images, by all so far"
    )


@dataclass(frozen=True)
class EfficientZeroNetworkSettings(LatentSettings):
    """The networks of `efficientzero`."""

    latent_size: int = setting(64, "width of a latent state", least=2)
    stack: int = setting(1, "newest observations that a latent state is made from", least=1)


@dataclass(frozen=True)
class DreamerNetworkSettings(LatentSettings):
    """The networks of `dreamer`."""

    memory_size: int = setting(64, "width of the recurrent state", least=1)
    groups: int = setting(8, "categorical variables in the random state", least=1)
    classes: int = setting(8, "values of each", least=2)
    channels: tuple[int, ...] = setting(
        (16, 32, 32), "of an image's layers: the first quarters its sides, others halve", least=1
    )


@dataclass(frozen=True)
class TreeSettings(Section):
    """Gumbel search."""

    simulations: int = setting(32, "nodes that a search adds to its tree", least=1, most=1000)
    candidates: int = setting(8, "most actions that are tried at the root", least=2)
    branches: int = setting(3, "continuous actions at each other node, with the mean", least=1)
    wide_share: float = setting(
        0.5, "share of continuous candidates with three times the deviation", least=0, most=1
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
class SequenceAlgoSettings(AdamSettings):
    """Learning from sequences. The schedule counts real steps."""

    discount: float = setting(0.99, "discount factor γ, for each action", above=0, most=1)
    reward_scaling: bool = setting(True, "divide rewards by the largest so far")


@dataclass(frozen=True)
class EfficientZeroAlgoSettings(SequenceAlgoSettings):
    """The update of `efficientzero`."""

    unroll: int = setting(5, "steps of the model that are trained together", least=1)
    n_steps: int = setting(5, "most rewards in a value target", least=1)
    gae_lambda: float = setting(1.0, "λ of those targets; 1: plain n-step", least=0, most=1)
    target_every: int = setting(50, "updates between copies of the target network", least=1)
    reanalysed: int = setting(64, "stalest states of an update that are searched anew", least=0)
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
class DreamerAlgoSettings(SequenceAlgoSettings):
    """The update of `dreamer`."""

    sequence_length: int = setting(15, "transitions in a sequence", least=1)
    first_memory: Literal["stored", "empty"] = setting("stored", "what a sequence begins from")
    vector_weight: float = setting(10.0, "weight of a vector's squared error", least=0)
    image_weight: float = setting(1.0, "weight of an image's squared error", least=0)
    dynamics_weight: float = setting(0.5, "weight of the KL that moves the prior", least=0)
    representation_weight: float = setting(0.1, "and of that which moves the posterior", least=0)
    free_nats: float = setting(1.0, "KL below which neither moves", least=0)
    horizon: int = setting(15, "imagined steps", least=1)
    start_every: int = setting(2, "imagine from every so many states of a sequence", least=1)
    gae_lambda: float = setting(0.95, "λ of the imagined returns", least=0, most=1)
    actor_rate_share: float = setting(0.5, "the actor's and critic's share of the rate", above=0)
    actor_gradient: Literal["dynamics", "reinforce"] = setting(
        "dynamics", "how continuous actions get theirs; discrete ones use the latter"
    )
    entropy_weight: float = setting(3e-4, "weight of the entropy bonus", least=0)
    target_rate: float = setting(0.02, "how fast the slow critic follows", above=0, most=1)
    bfloat16: bool = setting(False, "do the matrix products of training in bfloat16")


@dataclass(frozen=True)
class LatentRunSettings(RunSettings):
    """Act, store sequences, and learn a latent model and a policy from them."""

    total_steps: int = setting(30_000, "real steps to train on", least=1)
    evaluation: EvaluationSettings = section(EvaluationSettings, episodes=4)
    sampling: SegmentSettings = section(SegmentSettings, copies=4, segment=10, rounds=25)


@dataclass(frozen=True)
class EfficientZeroSettings(LatentRunSettings):
    """The settings of `efficientzero`."""

    policy: EfficientZeroNetworkSettings = section(
        EfficientZeroNetworkSettings, hidden_sizes=(128, 128)
    )
    search: TreeSettings = section(TreeSettings)
    replay: SequenceReplaySettings = section(
        SequenceReplaySettings,
        capacity=200_000,
        updates_per_step=0.4,
        minibatch_size=128,
        priority_power=0.6,
        refresh_every=16,
    )
    algo: EfficientZeroAlgoSettings = section(EfficientZeroAlgoSettings, max_gradient_norm=5)


@dataclass(frozen=True)
class DreamerSettings(LatentRunSettings):
    """The settings of `dreamer`."""

    policy: DreamerNetworkSettings = section(DreamerNetworkSettings)
    replay: SequenceReplaySettings = section(
        SequenceReplaySettings, capacity=200_000, updates_per_step=0.4, minibatch_size=16
    )
    algo: DreamerAlgoSettings = section(
        DreamerAlgoSettings, learning_rate=2e-3, max_gradient_norm=100
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.policy.channels:
            raise UserError("policy.channels needs at least one layer")
