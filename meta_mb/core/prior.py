"""Residual RL: the user's controller acts, and the policy adds a bounded correction."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from meta_mb.core.arrays import Array
from meta_mb.core.errors import RunError, UserError, describe
from meta_mb.core.spec import EnvSpec

PriorFunction = Callable[[Any], Any]


@dataclass(frozen=True)
class Prior:
    """A policy's action stays within the usual bounds, and their middle stands for no correction.

    Attributes:
        bound: The largest correction, in half action ranges.
    """

    function: PriorFunction
    spec: EnvSpec
    bound: float

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise UserError("the prior must be a function from an observation to an action")
        if self.spec.action_kind != "bounded" or "parts" in (self.spec.action_layout or {}):
            raise UserError("a prior needs a Box of actions with finite bounds")

    def __call__(self, obs: np.ndarray) -> np.ndarray:
        """Its own actions within the bounds, for rows of flat observations."""
        spec = self.spec
        try:
            each = [self.function(spec.unflatten_observations(row.copy())) for row in obs]
            actions = np.array([np.ravel(x) for x in each], float)
        except Exception as error:
            raise RunError(f"the prior failed on an observation: {describe(error)}") from error
        if actions.shape[1] != spec.action_size:
            raise UserError(f"the prior gave {actions.shape[1]} number(s), not {spec.action_size}")
        if not np.isfinite(actions).all():
            raise RunError("the prior gave NaN or infinity")
        return np.clip(actions, spec.action_low, spec.action_high)

    def corrected(self, own: Array, chosen: Array) -> Array:
        """What the plant gets, from the prior's `own` actions and those `chosen` by the policy."""
        correction = self.bound * (chosen - self.spec.action_frame()[0])
        return np.clip(own + correction, self.spec.action_low, self.spec.action_high)

    def chosen(self, obs: np.ndarray, taken: np.ndarray) -> np.ndarray:
        """The inverse, for actions that the plant has `taken`. These may lie beyond the bounds."""
        return (self.spec.action_frame()[0] + (taken - self(obs)) / self.bound).astype(taken.dtype)


class RunningPrior:
    """A prior, and the latest observations of an environment's copies."""

    def __init__(self, prior: Prior) -> None:
        self._prior, self._latest = prior, dict[int, np.ndarray]()

    def see(self, rows: np.ndarray, obs: np.ndarray) -> None:
        self._latest.update(zip(rows.tolist(), obs.copy(), strict=True))

    def corrected(self, rows: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        own = self._prior(np.array([self._latest[row] for row in rows.tolist()]))
        return self._prior.corrected(own, chosen).astype(np.float32)
