"""The base for the methods that are made to learn from stored data."""

from collections.abc import Iterable, Mapping

from meta_mb.core import UserError
from meta_mb.core.settings import OfflineSettings
from meta_mb.core.trajectories import Steps
from meta_mb.dynamics import DynamicsModel
from meta_mb.trainers.model_based import ModelReplayTrainer
from meta_mb.workers import StageFactory


class OfflineTrainer(ModelReplayTrainer):
    """Fits a model once, and then learns. Online, it acts, fits and learns in turn.

    A method that does not learn in a model fits one only to estimate the return without an
    environment.
    """

    learns_in_model = False
    settings: OfflineSettings

    @property
    def fits_model(self) -> bool:
        return self.learns_in_model or not (self.env.exists or self.env.spec.images)

    def build_model(self) -> DynamicsModel:
        return super().build_model() if self.fits_model else None  # type: ignore[return-value]

    def given_steps(self) -> Steps:
        steps, room = super().given_steps(), self.settings.replay.capacity
        if len(steps["rewards"]) > room:
            raise UserError(f"the data has more steps than replay.capacity ({room}); raise that")
        return steps

    def stages(self) -> Mapping[str, StageFactory]:
        return {k: x for k, x in super().stages().items() if k != "fit" or self.fits_model}

    def schedule(self, iteration: int) -> Iterable[str]:
        fits = ["fit"] * self.settings.model.max_epochs * self.fits_model
        if self.settings.offline:
            return fits * (iteration == 0) + ["learn"] * self.settings.sampling.rounds
        return ["collect", *fits, "learn"] * self.settings.sampling.rounds
