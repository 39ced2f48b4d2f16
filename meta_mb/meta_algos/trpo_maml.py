"""MAML's outer step by TRPO (Finn et al. 2017)."""

from typing import Any

from meta_mb.algos.trpo import TRPO
from meta_mb.core import Params, Trajectories
from meta_mb.core.arrays import Array
from meta_mb.core.settings import TRPOMAMLSettings
from meta_mb.meta_algos.meta_algo import MetaAlgo
from meta_mb.ops.distributions import Distribution


class TRPOMAML(MetaAlgo, TRPO):
    """TRPO on the adapted policies, differentiated through their inner steps.

    The line search checks the KL divergence of the adapted policies. The Fisher matrix only
    shapes the step, and unless `exact_fisher` is set it is that of the policy before adaptation;
    at small inner steps the two hardly differ. Learned step sizes appear only in the exact one.
    """

    settings: TRPOMAMLSettings = TRPOMAMLSettings()

    def _constrained(self, batch: list[Any], params: Params) -> tuple[Distribution, Array]:
        return super()._constrained(batch[-1], self.adaptation.adapt(params, batch[:-1])[0])

    def _fisher_batch(self, batch: list[Trajectories]) -> list[Any]:
        is_exact = self.settings.exact_fisher or self.adaptation.settings.learn_step_sizes
        inner = batch[:-1] if is_exact else []
        return [*inner, super()._fisher_batch(batch[-1])]
