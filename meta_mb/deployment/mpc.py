"""Model-predictive control in a loaded model, with the user's own cost and constraints."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from meta_mb.core import UserError
from meta_mb.core.contents import Contents
from meta_mb.core.settings import PlannerSettings, RefiningSettings
from meta_mb.core.spec import TransitionFunction
from meta_mb.deployment.learned_model import LearnedModel
from meta_mb.evaluation.stored_model import (
    given_rules,
    knows_no_reward,
    stored_model,
    stored_rule,
    unused_rule,
)
from meta_mb.planners.planner import Planner, with_context
from meta_mb.policies.trained import TrainedPolicy


class InfeasiblePlanWarning(UserWarning):
    """No plan was found that keeps the constraints."""


class MPC:
    """Searches for the actions with the lowest sum of costs, and takes the first.

    Args:
        cost: `f(obs, action, next_obs, xp)`; by default minus the model's reward.
        constraints: Functions of the same form, which must stay at 0 or below in every member of
            the ensemble, by a margin.
        action_low, action_high: Bounds in place of the run's, for all actions or for each.
        settings: Those of the section `planner`, such as `horizon` and `safety_margin`.

    Attributes:
        feasible: Whether the last `predict` found a plan that keeps the constraints; for a batch,
            an array. If not, it warns, and takes the plan that breaks them least.
    """

    def __init__(
        self,
        model: LearnedModel,
        cost: TransitionFunction | None = None,
        constraints: TransitionFunction | Sequence[TransitionFunction] = (),
        *,
        action_low: float | Sequence[float] = (),
        action_high: float | Sequence[float] = (),
        **settings: Any,
    ) -> None:
        if not isinstance(model, LearnedModel):
            raise UserError("MPC takes what meta_mb.load_model gives")
        if model.prior:
            raise UserError("this model has learned corrections to a prior, so MPC cannot use it")
        constraints = [constraints] if callable(constraints) else list(constraints)
        if not all(map(callable, [*constraints, *([] if cost is None else [cost])])):
            raise UserError(
                "the cost and each constraint must be a function (obs, action, next_obs, xp)"
            )
        if cost is None and knows_no_reward(model.snapshot, model.params):
            raise UserError("this model's data had no rewards, so give MPC a cost")
        spec, stored = model.spec, model.snapshot.record.settings["model"]
        rules = {
            name: unused_rule
            if cost
            else stored_rule(name, model.snapshot, model.rules, None, "load_model")
            for name in given_rules(spec, model.params)
        }
        kind = PlannerSettings if spec.discrete else RefiningSettings
        chosen = kind(samples=200, particles=len(model.first_hidden(1))).merged(settings)
        ensemble = stored_model(spec, stored | {"noise": 0}, model.networks, rules)
        bounds = (np.atleast_1d(x).tolist() for x in (action_low, action_high))
        planner = Planner(
            spec.within(*bounds), ensemble, chosen, constraints=constraints, cost=cost
        )
        contents = Contents(None, "context" if ensemble.context_size else "none")
        snapshot = replace(model.snapshot, arrays={"policy": model.params}, contents=contents)
        self._policy = TrainedPolicy(with_context(planner), snapshot)
        self.feasible: Any = True

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        reward: Any = None,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """As a loaded policy's. The state holds the rest of the plan, and any history."""
        result = self._policy.predict(observation, state, episode_start, True, reward, action_masks)
        feasible = ~self._policy.extras.get("infeasible", np.zeros(len(result[1]), bool))
        self.feasible = bool(feasible[0]) if len(feasible) == 1 else feasible
        if not feasible.all():
            message = "no plan keeps the constraints; taking the one that breaks them least"
            warnings.warn(message, InfeasiblePlanWarning, stacklevel=2)
        return result
