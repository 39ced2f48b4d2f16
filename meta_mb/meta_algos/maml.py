"""MAML with a trust-region outer step."""

from typing import Any

from meta_mb.algos import TRPO
from meta_mb.core import Params, Trajectories
from meta_mb.core.arrays import Array
from meta_mb.core.settings import TRPOMAMLSettings
from meta_mb.meta_algos.adaptation import Adaptation, MetaAlgo
from meta_mb.ops.distributions import Distribution


class TRPOMAML(TRPO, MetaAlgo):
    """TRPO on the adapted policies, differentiated through their inner steps.

    The gradient is the full second-order one, and the line search checks the KL divergence of
    the adapted policies. The Fisher matrix, which only shapes the step, is by default that of
    the policy before adaptation; at small inner steps the two hardly differ.
    """

    def __init__(self, adaptation: Adaptation, settings: TRPOMAMLSettings | None = None) -> None:
        settings = settings or TRPOMAMLSettings()
        super().__init__(adaptation.policy, settings)
        self.adaptation = adaptation
        self._exact_fisher = settings.exact_fisher

    def objective(self, batch: list[Trajectories], params: Params) -> tuple[Array, Array]:
        return super().objective(batch[-1], self.adaptation.adapt(params, batch[:-1]))

    def _constrained(self, batch: list[Any], params: Params) -> tuple[Distribution, Array]:
        return super()._constrained(batch[-1], self.adaptation.adapt(params, batch[:-1]))

    def _fisher_batch(self, batch: list[Trajectories]) -> list[Any]:
        inner = batch[:-1] if self._exact_fisher else []
        return [*inner, super()._fisher_batch(batch[-1])]
