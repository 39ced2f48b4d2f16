"""The settings of what is sampled and stored."""

from dataclasses import dataclass
from typing import Literal

from meta_mb.core.settings.schema import Section, setting


@dataclass(frozen=True)
class CollectSettings(Section):
    """Real episodes."""

    episodes: int = setting(10, "episodes in a round", least=1)
    rounds: int = setting(1, "rounds before each model fit", least=1)
    random_rounds: int = setting(1, "first rounds that act uniformly at random", least=0)


@dataclass(frozen=True)
class SegmentSettings(Section):
    """Real steps, taken a few at a time."""

    copies: int = setting(
        16, "copies of the environment that run side by side", least=1, aka="n_envs num_envs"
    )
    segment: int | None = setting(
        128, "steps of each copy between updates; none: one whole episode", least=1, aka="n_steps"
    )
    rounds: int = setting(1, "such batches in an iteration", least=1)


@dataclass(frozen=True)
class SamplingSettings(SegmentSettings):
    """The real steps of a model-free method."""

    reward_scaling: bool = setting(
        True,
        "take a large offset off the rewards, and divide them by a running scale",
        aka="norm_reward",
    )


@dataclass(frozen=True)
class BufferSettings(Section):
    """A replay buffer, and how often it is drawn from."""

    steps_held = "capacity, minibatch_size"

    capacity: int = setting(
        1_000_000, "newest transitions that are kept", least=1, aka="buffer_size"
    )
    warm_up: int = setting(
        1000, "first real steps, which explore and update nothing", least=0, aka="learning_starts"
    )
    updates_per_step: float = setting(
        1.0, "updates for each later real step", above=0, aka="replay_ratio utd_ratio"
    )
    minibatch_size: int = setting(
        256, "transitions, or sequences, in an update", least=1, aka="batch_size"
    )
    random_shift: int = setting(
        0, "drawn images move by up to so many pixels, as in DrQ; by default 4 in 84", least=0
    )
    priority_power: float = setting(
        0.0,
        "prioritised replay: the power of a transition's TD error; 0: uniform",
        least=0,
        most=1,
        aka="per_alpha",
    )
    correction_power: float = setting(
        0.4,
        "power of the importance weights that correct its bias",
        least=0,
        most=1,
        aka="per_beta",
    )


@dataclass(frozen=True)
class ReplaySettings(BufferSettings):
    """Replay of single transitions."""

    n_steps: int = setting(1, "rewards that are summed before bootstrapping", least=1)
    reward_unit: Literal["rewards", "returns"] = setting(
        "rewards",
        "the scale of sampling.reward_scaling: the root mean square of rewards, or the standard "
        "deviation of discounted returns",
    )


@dataclass(frozen=True)
class SequenceReplaySettings(BufferSettings):
    """Replay of sequences."""

    block: int = setting(50, "new transitions at which a running episode is stored", least=1)
    refresh_every: int = setting(1, "updates after which an actor takes new weights", least=1)
