"""Methods that learn a model, and plan each action in it."""

from collections.abc import Iterator, Mapping
from functools import partial

from meta_mb.planners import Planner
from meta_mb.policies import Policy
from meta_mb.samplers import Sampler
from meta_mb.stages import CollectStage, PlannerFitStage
from meta_mb.stages.collect import steps_in_a_round
from meta_mb.trainers.ensemble import EnsembleTrainer
from meta_mb.workers import StageFactory


class RSTrainer(EnsembleTrainer):
    """Random shooting (Nagabandi et al. 2018). There is no policy to improve."""

    method, fit_stage = "rs", PlannerFitStage

    def build_policy(self) -> Policy:
        return Planner(self.env.spec, self.model, self.settings.planner)

    def stages(self) -> Mapping[str, StageFactory]:
        collect = partial(CollectStage, Sampler(self.env, self.policy), self.settings)
        return self.each_source(collect) | {"fit": self.fitting()}

    def schedule(self, iteration: int) -> Iterator[str]:
        yield from ["collect"] * self.settings.collect.rounds * steps_in_a_round(self.settings)
        yield from ["fit"] * self.settings.model.max_epochs


class PETSTrainer(RSTrainer):
    """PETS (Chua et al. 2018) differs in its settings: noisy particles, and CEM or MPPI."""

    method = "pets"
