"""The settings of an environment's levels, and of a teacher's advice."""

from dataclasses import dataclass
from typing import Literal

from meta_mb.core.errors import UserError
from meta_mb.core.settings.schema import Section, setting


@dataclass(frozen=True)
class LevelSettings(Section):
    """The levels, and when one is passed."""

    steps_held = "test_episodes"

    levels: tuple[str, ...] = setting(
        (),
        "Gymnasium ids that lead up to --env, or names for its argument `level`",
        metavar="LEVEL",
    )
    earlier_share: float = setting(
        0.2, "fraction of episodes on earlier levels", least=0, most=0.99
    )
    success: float = setting(0.95, "success rate that passes a level", least=0, most=1)
    agreement: float = setting(
        0.6, "fraction of steps that must follow the teacher", least=0, most=1
    )
    student_success: float | None = setting(
        None, "if set, the student must succeed this often too, without advice", least=0, most=1
    )
    success_return: float | None = setting(
        None, "an episode succeeds at this return; none: as the environment says"
    )
    episodes: int = setting(200, "training episodes on which a level is judged", least=1)
    test_episodes: int = setting(50, "episodes in each test of the two policies", least=1)
    videos: bool = setting(False, "film both policies on each level that is passed")


@dataclass(frozen=True)
class AdviceSettings(Section):
    """What the teacher adds to the observation."""

    teacher: str = setting(
        "auto",
        "the environment's own if it has one, or none, or a class as module:name",
        metavar="auto|none|MODULE:NAME",
    )
    kind: Literal["next_action", "last_action", "subgoal"] = setting(
        "next_action", "the action to take, the one that was right a step ago, or a subgoal"
    )
    dropout: float = setting(0.5, "probability that advice is withheld", least=0, most=1)
    dropout_unit: Literal["step", "episode"] = setting("step", "what it is withheld for")
    tolerance: float = setting(
        0.2, "continuous actions agree within this, in half action ranges", least=0
    )
    disagreement_cost: float = setting(
        0.1, "taken off the training reward of a step that does not agree", least=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.teacher not in ("auto", "none") and ":" not in self.teacher:
            raise UserError(
                f"advice.teacher must be auto, none or module:name, not {self.teacher!r}"
            )
