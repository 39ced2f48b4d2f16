"""The hyperparameters and presets of random shooting and PETS."""

from collections.abc import Iterator
from dataclasses import dataclass

from meta_mb.core import UserError
from meta_mb.core.settings import (
    CollectSettings,
    EpisodicSettings,
    EvaluationSettings,
    ModelSettings,
    PlannerSettings,
    RefiningSettings,
    section,
    setting,
    step_budget,
)
from meta_mb.core.settings.offline import OFFLINE_FIT
from meta_mb.core.settings.presets import (
    GAUSSIAN_MODEL,
    PLAIN_MODEL,
    SMALL_MODEL,
    Changes,
)


@dataclass(frozen=True)
class RSSettings(EpisodicSettings):
    is_slow_to_score = takes_context = True

    total_steps: int = step_budget(5000)
    final_episodes: int = setting(5, "episodes that score the final policy", least=0)
    evaluation: EvaluationSettings = section(EvaluationSettings, episodes=1)
    collect: CollectSettings = section(CollectSettings, episodes=1)
    model: ModelSettings = section(ModelSettings, hidden_sizes=(64, 64, 64), noise=0)
    planner: PlannerSettings = section(PlannerSettings)
    constraints: tuple[str, ...] = setting(
        (),
        "functions (obs, action, next_obs, xp) that plans must keep at 0 or below",
        metavar="MODULE:NAME",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if wrong := [name for name in self.constraints if ":" not in name]:
            raise UserError(f"a constraint must be module:name, not {wrong[0]!r}")
        if self.constraints and self.prior:
            raise UserError("a run with a prior cannot plan under constraints; leave one out")

    def situational(self) -> Iterator[Changes]:
        """Offline, the budget is one fit's updates. A constraint must hold in every member."""
        if self.offline:
            steps = min(self.total_steps, self.model.epoch_steps)
            epochs = dict.fromkeys(("max_epochs", "patience"), -(-self.total_steps // steps))
            fit = OFFLINE_FIT | epochs | {"epoch_steps": steps, "epoch_passes": None}
            evaluation = {
                "every": self.total_steps,
                "episodes": min(5, 5 * self.evaluation.episodes),
            }
            yield {"model": fit, "evaluation": evaluation, "record": False}
        if self.constraints:
            yield {"planner": {"particles": self.model.elites or self.model.members}}
        yield from super().situational()


@dataclass(frozen=True)
class PETSSettings(RSSettings):
    model: ModelSettings = section(ModelSettings, hidden_sizes=(64, 64, 64))
    planner: RefiningSettings = section(RefiningSettings, samples=100)


# The longer a random plan, the less its return says of its first action.
RS_SHORT: Changes = SMALL_MODEL | {"planner": {"horizon": 10, "samples": 200}}

PETS_PAPER: Changes = {
    "total_steps": 300_000,
    "model": GAUSSIAN_MODEL
    | {"batch_size": 32, "epoch_steps": 1000, "buffer_size": 300_000}
    | {"max_epochs": 5, "patience": 5},
    "planner": {"horizon": 30, "samples": 500, "particles": 20, "rounds": 5}
    | {"spread": 0.5, "smoothness": 0},
}

RS_PAPER: Changes = {
    "total_steps": 200_000,
    "collect": {"episodes": 9},
    "model": PLAIN_MODEL
    | {"members": 1, "hidden_sizes": (500, 500), "batch_size": 512}
    | {"buffer_size": 200_000, "max_epochs": 5, "patience": 5},
    "planner": {"horizon": 20, "samples": 1000, "particles": 1},
}
