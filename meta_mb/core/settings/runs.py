"""The settings that every run has."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from meta_mb.core.errors import UserError
from meta_mb.core.settings.execution import RobotSettings, WorkerSettings
from meta_mb.core.settings.levels import AdviceSettings, LevelSettings
from meta_mb.core.settings.networks import PolicySettings
from meta_mb.core.settings.presets import Changes
from meta_mb.core.settings.sampling import SegmentSettings
from meta_mb.core.settings.schema import Section, section, setting
from meta_mb.core.settings.step_limits import (
    EVALUATION_STEPS,
    ORDINARY_STEPS,
    SEGMENT_STEPS,
    StepLimits,
    has_time_limit,
    is_ordinary,
    score_limits,
)
from meta_mb.core.spec import EnvSpec

_LEAST_UPDATES = 50  # that a budget should allow, where each needs episodes from their start


def step_budget(default: int) -> int:
    """Declare `total_steps`, whose default differs from method to method."""
    return setting(default, "real steps to train on", least=1, aka="total_timesteps")


@dataclass(frozen=True)
class SnapshotSettings(Section):
    """Which snapshots (checkpoints) are kept beside the newest."""

    mode: Literal["last", "best", "gap", "all"] = setting(
        "last", "also keep: nothing, the best iteration, every gap-th, or all"
    )
    gap: int = setting(10, "iterations between kept checkpoints in mode gap", least=1)
    metric: str = setting(
        "AverageReturn", "the column by which one is best", metavar="COLUMN", aka="monitor"
    )
    direction: Literal["max", "min"] = setting("max", "whether its highest or lowest value is best")

    @property
    def keeps_best(self) -> bool:
        """A measure other than the default's asks for that in any mode."""
        default = SnapshotSettings.metric, SnapshotSettings.direction
        return self.mode == "best" or (self.metric, self.direction) != default


@dataclass(frozen=True)
class EvaluationSettings(Section):
    """Scoring the policy while it trains. These steps do not count as real steps."""

    every: int = setting(10_000, "real steps between evaluations", least=1, aka="eval_freq")
    episodes: int = setting(5, "deterministic episodes in each; 0: never evaluate", least=0)
    video: bool = setting(False, "film one more episode each time, into videos/")


@dataclass(frozen=True)
class RunSettings(Section):
    """What every method has.

    Attributes:
        is_slow_to_score: Its policy plans, or adapts before it is scored.
    """

    steps_held = "final_episodes, evaluation.episodes"
    is_slow_to_score: ClassVar[bool] = False

    env: str | None = setting(None, "a Gymnasium id, or module:id to import the module first")
    env_kwargs: dict[str, Any] = setting({}, "arguments of the environment, as JSON")
    horizon: int | None = setting(
        None, "steps in an episode; none: until it ends them", least=1, aka="max_episode_steps"
    )
    preprocessing: Literal["none", "atari", "atari100k"] = setting(
        "none", "Atari's standard wrappers; for Atari 100k, without sticky actions"
    )
    randomize: dict[str, Any] = setting(
        {},
        "domain randomisation: each episode's factors on a MuJoCo model's fields, or values of the "
        'environment\'s arguments, as JSON such as {"body_mass": [0.75, 1.25]}',
    )
    num_levels: int | None = setting(
        None, "train on only so many fixed tasks or reset seeds, and score on others", least=1
    )
    history: int | None = setting(
        None,
        "past observations and actions that are seen too, for delays; none: the run finds it",
        least=0,
        most=1000,
        architecture=True,
        aka="frame_stack n_stack",
    )
    env_instances: int | None = setting(None, "most copies of the environment", least=1)
    env_processes: int = setting(1, "processes that step the copies of a slow environment", least=1)
    real_time: float | None = setting(
        None, "pace a simulator like a robot that runs this many times real time", above=0
    )
    record: bool = setting(
        False, "keep all real training steps in episodes/; with one copy of the environment, true"
    )
    data: str | None = setting(
        None, "a recorded run, an episode file or a data set to learn from first", metavar="PATH"
    )
    offline: bool = setting(
        False, "learn from data alone; total_steps then counts updates, and env only scores"
    )
    action_low: tuple[float, ...] = setting(
        (), "lower bounds of the actions, in place of the space's or the data's"
    )
    action_high: tuple[float, ...] = setting((), "upper ones")
    prior: str | None = setting(
        None,
        "a controller function(observation), to which the policy learns a correction (residual RL)",
        metavar="MODULE:NAME",
    )
    prior_bound: float = setting(
        0.5, "the largest correction, in half action ranges", above=0, most=2
    )
    init_from: str | None = setting(
        None, "a snapshot whose policy, model and normalisers to begin with", metavar="SNAPSHOT"
    )
    seed: int = setting(0, "seed of all randomness", least=0)
    total_steps: int = step_budget(100_000)
    final_episodes: int = setting(20, "episodes that score the final policy", least=0)
    executor: Literal["inline", "processes", "ray"] = setting("inline", "where the stages run")
    ray_address: str | None = setting(
        None, "a Ray cluster's HOST:PORT; none: start a local Ray", metavar="HOST:PORT"
    )
    workers: WorkerSettings = section(WorkerSettings)
    robot: RobotSettings = section(RobotSettings)
    snapshots: SnapshotSettings = section(SnapshotSettings)
    evaluation: EvaluationSettings = section(EvaluationSettings)
    step_limits: StepLimits = section(StepLimits)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.evaluation.video and self.env_instances:
            raise UserError(
                "a video needs one more copy of the environment, so evaluation.video cannot go "
                "with env_instances; use `meta-mb play` after the run"
            )
        if both := sorted(self.randomize.keys() & self.env_kwargs.keys()):
            raise UserError(
                f"env_kwargs fixes {both[0]}, and randomize draws it; leave it out of one of them"
            )
        if self.prior and ":" not in self.prior:
            raise UserError(f"prior must be module:function, not {self.prior!r}")
        if self.ray_address and self.executor != "ray":
            raise UserError("ray_address needs --executor ray")
        if (count := self.workers.data_workers) > 1 and not self.is_async:
            raise UserError(
                f"workers.data_workers ({count}) needs --executor processes or ray, and no lockstep"
            )
        if count > (self.env_instances or count):
            raise UserError(f"{count} data workers need as many copies; raise --env-instances")

    def input_files(self) -> list[str]:
        """What a new run reads as it begins."""
        if self.offline and not self.data:
            raise UserError("an offline run learns from --data PATH; name that")
        return [self.data] if self.data else []

    @property
    def is_async(self) -> bool:
        """Whether stages that can work side by side do so."""
        return self.executor != "inline" and not self.workers.lockstep

    @property
    def starts_informed(self) -> bool:
        """Whether given data or a given policy takes the place of the random warm-up."""
        return bool(self.data or self.init_from)

    def situational(self) -> Iterator[Changes]:
        """Changes to a preset that suit the other settings. Explicit settings still win."""
        if self.env_instances == 1 or self.real_time:
            yield {"workers": {"least_learning": 0, "queue_size": 256}}  # a robot does not wait
        if self.env_instances == 1:
            yield {"record": True}  # and its steps cannot be made again
        if self.explicit() & {"snapshots.metric", "snapshots.direction"}:
            yield {"snapshots": {"mode": "best"}}

    def steps_learned_from(self, section: str, spec: EnvSpec) -> int:
        """About how many steps the updates of a section take in over the whole budget."""
        return self.total_steps

    def for_episodes(self, spec: EnvSpec) -> Iterator[Changes]:
        """Likewise, changes that suit episodes which are very long, or may be."""
        if is_ordinary(spec):
            return
        is_long = has_time_limit(spec)
        if episodes := self.fresh_episodes():
            affordable = self.total_steps // (episodes * _LEAST_UPDATES)
            rollout = max(SEGMENT_STEPS if is_long else ORDINARY_STEPS, affordable)
        else:  # a robot that ends its own episodes should seldom pause within one
            rollout = SEGMENT_STEPS if is_long or self.env_instances != 1 else EVALUATION_STEPS
        is_robot = self.env_instances == 1
        final, total = score_limits(spec, self.is_slow_to_score or is_robot)
        if is_robot:
            yield {"evaluation": {"episodes": min(1, self.evaluation.episodes)}}
        limits = {
            "rollout": rollout if rollout < spec.horizon else None,
            "evaluation": EVALUATION_STEPS if is_long else ORDINARY_STEPS,
            "final": final,
            "final_total": None if "final_episodes" in self.explicit() else total,
        }
        if self.preprocessing != "none":  # a game's score is that of whole episodes
            limits |= dict.fromkeys(("evaluation", "final", "final_total"))
        yield {"step_limits": limits}

    def fresh_episodes(self) -> int:
        """How many episodes an update needs from their start. 0 if episodes may go on."""
        return 0

    def levels(self) -> tuple[LevelSettings, AdviceSettings] | None:
        """The settings with which the environment is built as advised levels, if it is."""
        return None


@dataclass(frozen=True)
class PolicyRunSettings(RunSettings):
    """What every method has that trains a policy network."""

    policy: PolicySettings = section(PolicySettings)


@dataclass(frozen=True)
class SegmentRunSettings(RunSettings):
    """What every method has that takes real steps a few at a time."""

    steps_held = "sampling.copies sampling.segment|horizon"

    sampling: SegmentSettings = section(SegmentSettings)

    def situational(self) -> Iterator[Changes]:
        yield from super().situational()
        if self.env_instances == 1:  # a robot never pauses within an episode
            yield {"sampling": {"segment": None, "rounds": 1}}
