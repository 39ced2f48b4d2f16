"""The settings of a whole run, for the methods that learn a model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from meta_mb.core.errors import UserError
from meta_mb.core.settings.execution import WorkerSettings
from meta_mb.core.settings.imagination import GradientImproveSettings, ImproveSettings
from meta_mb.core.settings.model_free import ReplayRunSettings
from meta_mb.core.settings.networks import ModelSettings
from meta_mb.core.settings.presets import Changes
from meta_mb.core.settings.runs import PolicyRunSettings, RunSettings
from meta_mb.core.settings.sampling import CollectSettings
from meta_mb.core.settings.schema import section
from meta_mb.core.settings.step_limits import has_time_limit, is_ordinary
from meta_mb.core.settings.updates import AdvantageSettings
from meta_mb.core.spec import EnvSpec


@dataclass(frozen=True)
class EnsembleRunSettings(RunSettings):
    """Fit an ensemble to each round of real data.

    Attributes:
        takes_context: Its policy can act on a code of the task.
    """

    takes_context: ClassVar[bool] = False

    model: ModelSettings = section(ModelSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model.context_size and not self.takes_context:
            raise UserError(
                "this method's policy takes no code of the task, so leave model.context_size at 0; "
                "docs/adapting.md names the methods that do"
            )

    def rounds_in(self, episodes: int, steps: int) -> float:
        """How many rounds this much data is."""
        raise NotImplementedError


@dataclass(frozen=True)
class EpisodicSettings(EnsembleRunSettings):
    """A round is a number of whole episodes."""

    steps_held = "collect.episodes collect.rounds horizon"

    workers: WorkerSettings = section(WorkerSettings, most_learning=2, queue_size=1)
    collect: CollectSettings = section(CollectSettings)

    def rounds_in(self, episodes: int, steps: int) -> float:
        return episodes / self.collect.episodes


@dataclass(frozen=True)
class ModelBasedSettings(EpisodicSettings, PolicyRunSettings):
    """Collect, fit an ensemble, improve a policy inside it."""

    improve: ImproveSettings = section(ImproveSettings)

    def situational(self) -> Iterator[Changes]:
        yield from super().situational()
        if self.model.cell != "none":  # a rollout begins with a zero hidden state
            yield {"improve": {"recent_start_share": 0}}

    def for_episodes(self, spec: EnvSpec) -> Iterator[Changes]:
        yield from super().for_episodes(spec)
        if has_time_limit(spec) and not is_ordinary(spec):  # resets are too few to start from
            yield {"improve": {"recent_start_share": max(0.5, self.improve.recent_start_share)}}


@dataclass(frozen=True)
class ModelGradientSettings(ModelBasedSettings):
    """The policy is improved by a policy gradient."""

    steps_held = "improve.tasks improve.rollouts improve.horizon|horizon"

    improve: GradientImproveSettings = section(GradientImproveSettings)
    advantages: AdvantageSettings = section(AdvantageSettings)

    def steps_learned_from(self, section: str, spec: EnvSpec) -> int:
        """They are imagined. Episodes that end early give more iterations, of fewer steps each."""
        improve, episodes = self.improve, self.collect.episodes * self.collect.rounds
        length = self.step_limits.rollout or spec.horizon
        iterations = range(-(-self.total_steps // (episodes * length)))
        rollouts = sum(map(improve.steps_at, iterations)) * improve.tasks * improve.rollouts
        return rollouts * (improve.horizon or length)


@dataclass(frozen=True)
class ModelReplaySettings(ReplayRunSettings, EnsembleRunSettings):
    """A round is one batch of segments, and the policy learns from single steps."""

    workers: WorkerSettings = section(WorkerSettings, queue_size=2)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.replay.n_steps > 1 or self.replay.priority_power:
            raise UserError(
                "this method replays single steps uniformly; leave replay.n_steps at 1 "
                "and replay.priority_power at 0"
            )
        if self.model.cell != "none":
            raise UserError("this method needs a model without memory; set model.cell to none")

    def rounds_in(self, episodes: int, steps: int) -> float:
        segment = self.sampling.segment
        return (steps / segment if segment else episodes) / self.sampling.copies
