"""Model-predictive control: learn a model, and plan each action in it."""

from collections.abc import Mapping

from meta_mb.core import Tree
from meta_mb.methods.mpc import PETS_METHOD, RS_METHOD
from meta_mb.methods.mpc.config import RSSettings
from meta_mb.planners.planner import Planner
from meta_mb.policies import Policy
from meta_mb.stages.channels import MODEL, POLICY
from meta_mb.stages.fit import FitStage
from meta_mb.trainers.model_based import EpisodicTrainer
from meta_mb.workers import Channel


class PlannerFitStage(FitStage):
    """A planner's parameters are the model's."""

    outputs = (MODEL, POLICY)

    def opening(self) -> Mapping[Channel, Tree]:
        return {POLICY: self._learner.params}


class RSTrainer(EpisodicTrainer):
    """Random shooting (Nagabandi et al. 2018). There is no policy to improve."""

    method, components, fit_stage = RS_METHOD, ("model", "policy"), PlannerFitStage
    settings: RSSettings

    def build_policy(self) -> Policy:
        return Planner(self.env.spec, self.model, self.settings.planner)


class PETSTrainer(RSTrainer):
    """PETS (Chua et al. 2018) differs in its settings: noisy particles, and CEM or MPPI."""

    method = PETS_METHOD
