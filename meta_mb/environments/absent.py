"""What stands in for the environment of an offline run that has none."""

import dataclasses
from typing import Any

from meta_mb.core import EnvSpec, UserError
from meta_mb.core.settings import RunSettings
from meta_mb.environments.environment import Environment
from meta_mb.environments.step_recorder import StepRecorder


class NoEnvironment(Environment):
    """Has no copies, and only the spec that its data shows."""

    source, max_instances, exists = "", None, False

    def __init__(self, spec: EnvSpec, settings: RunSettings) -> None:
        if settings.env_kwargs or settings.randomize or settings.evaluation.video:
            raise UserError("there is no environment to give arguments to, or to film; give --env")
        if settings.prior and not (settings.action_low and settings.action_high):
            raise UserError(
                "the prior would be held within the actions that the data happens to show; give "
                "the actuators' range with --action-low and --action-high"
            )
        self.recorder, self.kwargs = StepRecorder(), {}
        self.spec = dataclasses.replace(spec, horizon=settings.horizon or spec.horizon)
        self.spec = self.spec.within(settings.action_low, settings.action_high)
        self._use_prior(settings.prior, settings.prior_bound)

    def settings(self) -> dict[str, Any]:
        """A run that goes on in an environment keeps these bounds, as its weights assume them."""
        bounds = {x: tuple(getattr(self.spec, x).tolist()) for x in ("action_low", "action_high")}
        return {"env": None, "horizon": self.spec.horizon, **bounds}

    def close(self) -> None:
        return
