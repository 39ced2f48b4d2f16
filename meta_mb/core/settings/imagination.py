"""The settings of what is imagined in a model."""

from dataclasses import dataclass
from typing import Literal

from meta_mb.core.settings.schema import Section, setting


def ramp(first: int, final: int | None, progress: float) -> int:
    return first if final is None else round(first + min(1.0, progress) * (final - first))


@dataclass(frozen=True)
class ImproveSettings(Section):
    """Policy steps inside the model."""

    steps_held = "recent_states"

    steps: int = setting(14, "policy steps in an iteration", least=0)
    final_steps: int | None = setting(None, "if set, the count moves linearly to this", least=0)
    ramp_iterations: int = setting(20, "iterations that it takes to reach final_steps", least=1)
    interleave: bool = setting(False, "spread the policy steps between the model's epochs")
    horizon: int | None = setting(None, "steps in a rollout; none: as real episodes", least=1)
    recent_start_share: float = setting(
        0.0, "fraction of rollouts that start at recent real states, not at resets", least=0, most=1
    )
    recent_states: int = setting(10_000, "how many real states count as recent", least=1)
    rivals: int = setting(
        3, "early random restarts; a new policy that imagines more return takes over", least=0
    )
    rival_gap: int = setting(56, "policy steps before each rival", least=1)
    rival_steps: int = setting(20, "policy steps that a rival is trained for", least=1)

    def steps_at(self, iteration: int) -> int:
        """The number of policy steps in an iteration, counted from 0."""
        return ramp(self.steps, self.final_steps, iteration / self.ramp_iterations)


@dataclass(frozen=True)
class GradientImproveSettings(ImproveSettings):
    """Policy-gradient steps inside the model."""

    tasks: int = setting(5, "groups of rollouts, each with its own baseline", least=1)
    rollouts: int = setting(20, "imagined rollouts in a group", least=1)


@dataclass(frozen=True)
class PlannerSettings(Section):
    """The search for each action."""

    steps_held = "samples horizon, samples particles"

    horizon: int = setting(25, "steps that a plan looks ahead", least=1)
    samples: int = setting(400, "candidate plans in a round", least=2, aka="population_size")
    particles: int = setting(5, "rollouts that judge a candidate, each in one member", least=1)
    safety_margin: float = setting(
        3.0, "constraints must hold by so many standard deviations of the model's error", least=0
    )


@dataclass(frozen=True)
class RefiningSettings(PlannerSettings):
    """A search that narrows over several rounds."""

    search: Literal["cem", "mppi"] = setting("cem", "keep the elites, or weigh all by their return")
    rounds: int = setting(4, "iterations of the search", least=1)
    spread: float = setting(
        0.7,
        "first standard deviation of candidates, in half action ranges",
        above=0,
        aka="init_std",
    )
    smoothness: float = setting(0.7, "correlation of their successive steps", least=0, most=0.99)
    momentum: float = setting(0.1, "fraction of the old mean that a round keeps", least=0, most=1)
    elite_share: float = setting(
        0.1, "cem: fraction of the candidates that are elites", above=0, most=1
    )
    temperature: float = setting(0.1, "mppi: in gaps from the best return to the median", above=0)
