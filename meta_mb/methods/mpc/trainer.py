"""Model-predictive control: learn a model, and plan each action in it."""

import dataclasses
from collections.abc import Iterator, Mapping

import numpy as np

from meta_mb.core import Trajectories, Tree
from meta_mb.methods.mpc import PETS_METHOD, RS_METHOD
from meta_mb.methods.mpc.config import RSSettings
from meta_mb.planners.planner import Planner, with_context
from meta_mb.policies import Policy
from meta_mb.stages.channels import MODEL, POLICY
from meta_mb.stages.collect import Collected, EpisodeCollectStage, Returns
from meta_mb.stages.evaluators import EvaluationProtocol
from meta_mb.stages.fit import FitStage
from meta_mb.trainers.model_based import EpisodicTrainer
from meta_mb.workers import Channel, Inbox, Report


class PlannerFitStage(FitStage):
    """A planner's parameters are the model's."""

    outputs = (MODEL, POLICY)

    def opening(self) -> Mapping[Channel, Tree]:
        return {POLICY: self._learner.params}

    def step(self, inbox: Inbox) -> Report:
        if not self._settings.offline:
            return super().step(inbox)
        if len(self._learner.buffer) and not self._learner.active.any():  # the budget was raised
            self._learner.fit_again()
        return dataclasses.replace(super().step(inbox), updates=self._learner.epoch_steps)


class PlannerCollectStage(EpisodeCollectStage):
    """Acts at random for as long as there is no model to plan in."""

    def collect(self, inbox: Inbox, turn: int, rng: np.random.Generator) -> Collected:
        experience, extras, samples = super().collect(inbox, turn, rng)
        batch, policy = experience.batch, self._sampler.policy
        planner = getattr(policy, "inner", policy)
        if isinstance(planner, Planner) and planner.constraints:
            samples = samples | {"ConstraintViolations": planner.violations(batch.transitions())}
        if "infeasible" in batch.extras:
            samples["InfeasiblePlans"] = batch.extras["infeasible"][batch.valid]
        return Collected(experience, extras, samples)

    def _sample(
        self, inbox: Inbox, rounds: int, places: np.ndarray, rng: np.random.Generator
    ) -> tuple[Trajectories, Returns]:
        model = getattr(self._sampler.policy, "model", None)
        if model and not model.is_fitted(inbox[POLICY]):
            return self._sampler.sample_random(len(places), rng), {}
        return super()._sample(inbox, rounds, places, rng)


class RSTrainer(EpisodicTrainer):
    """Random shooting (Nagabandi et al. 2018). There is no policy to improve."""

    method, components, fit_stage = RS_METHOD, ("model", "policy"), PlannerFitStage
    collect_stage, can_do_without_rewards = PlannerCollectStage, True
    settings: RSSettings

    def build_policy(self) -> Policy:
        constraints = self.settings.constraints
        return with_context(
            Planner(self.env.spec, self.model, self.settings.planner, constraints=constraints)
        )

    def schedule(self, iteration: int) -> Iterator[str]:
        return iter(["fit"]) if self.settings.offline else super().schedule(iteration)

    def evaluation(self) -> EvaluationProtocol:
        return EvaluationProtocol("context" if self.model.context_size else "none")


class PETSTrainer(RSTrainer):
    """PETS (Chua et al. 2018) differs in its settings: noisy particles, and CEM or MPPI."""

    method = PETS_METHOD
