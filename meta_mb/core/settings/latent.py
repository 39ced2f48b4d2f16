"""The settings of the methods that learn a model in a latent space."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from meta_mb.core.settings.presets import Changes
from meta_mb.core.settings.runs import EvaluationSettings, SegmentRunSettings, step_budget
from meta_mb.core.settings.sampling import SegmentSettings, SequenceReplaySettings
from meta_mb.core.settings.schema import Section, section, setting
from meta_mb.core.settings.updates import AdamSettings


@dataclass(frozen=True)
class LatentSettings(Section):
    """What all agents with a latent model have."""

    action_repeat: int = setting(
        1, "real steps for which each action is held", least=1, architecture=True, aka="frame_skip"
    )
    hidden_sizes: tuple[int, ...] = setting(
        (64, 64), "widths of the hidden layers", least=1, architecture=True, sizes="layers"
    )
    bins: int = setting(41, "of a two-hot reward or value", least=3, architecture=True)
    reward_limit: float = setting(
        1.0, "largest reward that they cover, after scaling", above=0, architecture=True
    )
    value_limit: float = setting(
        300.0, "largest value that they cover, after scaling", above=0, architecture=True
    )
    observation_scaling: Literal["running", "none"] = setting(
        "running",
        "normalise observations by running statistics; a decoder's images stay as they are",
    )


@dataclass(frozen=True)
class SequenceAlgoSettings(AdamSettings):
    """Learning from sequences. The schedule counts real steps."""

    discount: float = setting(
        0.99, "discount factor γ, for each action", above=0, most=1, aka="gamma"
    )
    reward_scaling: bool = setting(
        True, "take a large offset off the rewards, and divide them by the largest so far"
    )


@dataclass(frozen=True)
class LatentRunSettings(SegmentRunSettings):
    """Act, store sequences, and learn a latent model and a policy from them."""

    is_slow_to_score = True

    total_steps: int = step_budget(30_000)
    evaluation: EvaluationSettings = section(EvaluationSettings, episodes=4)
    sampling: SegmentSettings = section(SegmentSettings, copies=4, segment=10, rounds=25)
    policy: LatentSettings = section(LatentSettings)
    replay: SequenceReplaySettings = section(SequenceReplaySettings)
    algo: SequenceAlgoSettings = section(SequenceAlgoSettings)

    def situational(self) -> Iterator[Changes]:
        yield from super().situational()
        gap = 1 - self.algo.discount
        if self.algo.reward_scaling and 0 < gap * self.policy.value_limit < 1:
            yield {"policy": {"value_limit": math.ceil(1 / gap)}}  # or values would be clipped
