"""What the trainers that learn a model share."""

from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from meta_mb.core.settings import EnsembleRunSettings
from meta_mb.dynamics import DynamicsEnsemble, DynamicsModel, build_model
from meta_mb.environments import Environment
from meta_mb.policies import Policy
from meta_mb.stages import FitStage
from meta_mb.trainers.trainer import Trainer
from meta_mb.workers import StageFactory


class EnsembleTrainer(Trainer):
    """Has a `model`, and the stage that fits it to what the source collects."""

    source = "collect"
    fit_stage: ClassVar[type[FitStage]] = FitStage

    def __init__(
        self,
        env: Environment,
        settings: EnsembleRunSettings | None = None,
        policy: Policy | None = None,
        model: DynamicsModel | None = None,
        **components: Any,
    ) -> None:
        builders: Any = policy, components.get("algo")  # a planner, or SVG, brings its own
        self._model = model or next((x.model for x in builders if hasattr(x, "model")), None)
        super().__init__(env, settings, policy, model=self._model, **components)

    @cached_property
    def model(self) -> Any:
        return self._model or build_model(self.env.spec, self.settings.model)

    def fitting(self) -> StageFactory:
        return partial(self.fit_stage, self.model, self.settings)

    def notes(self) -> list[str]:
        if not isinstance(self.model, DynamicsEnsemble):
            return []
        given = self.model.rules(self.model.init(np.random.default_rng(0)))
        words = {"reward": "the reward", "terminated": "termination"}
        learned = [word for name, word in words.items() if name not in given]
        return [f"The model learns {' and '.join(learned)} from the data"] if learned else []
