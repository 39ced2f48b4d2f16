"""MAML's outer loop: a policy update, differentiated through the adaptation."""

import dataclasses

import numpy as np

from meta_mb.algos.surrogate import SurrogateAlgo
from meta_mb.core import Params, Trajectories
from meta_mb.core.settings import SurrogateSettings
from meta_mb.meta_algos.adaptation import Adaptation
from meta_mb.ops.distributions import Distribution
from meta_mb.ops.extra_loss import PolicyOutputs
from meta_mb.ops.gradients import Objective

Explored = list[tuple[Distribution, Trajectories]]
"""For each inner step: the policy's distribution before it, and the batch that it used."""


class MetaAlgo(SurrogateAlgo):
    """Mixed in before an algorithm, this applies its loss to the adapted policies.

    `update` then takes the batches of `adaptation.run`: one for each inner step, and a last one
    from the adapted policies.
    """

    def __init__(self, adaptation: Adaptation, settings: SurrogateSettings | None = None) -> None:
        super().__init__(adaptation.policy, settings)
        self.adaptation = adaptation

    def first_params(self, rng: np.random.Generator) -> Params:
        params = super().first_params(rng)
        return params | self.adaptation.first_step_sizes(params)

    def trainable(self, params: Params) -> Params:
        return super().trainable(params) | self.adaptation.step_sizes(params)

    def rounds(self, batch: list[Trajectories]) -> list[Trajectories]:
        return batch

    def objective(self, batch: list[Trajectories], params: Params) -> Objective:
        *inner, outer = batch
        adapted, distributions = self.adaptation.adapt(params, inner)
        loss, values = super().objective(outer, adapted)
        more, details = self.inner_objective(list(zip(distributions, inner, strict=True)), params)
        return loss + more, values | details

    def outputs(self, batch: list[Trajectories], params: Params) -> PolicyOutputs:
        *inner, outer = batch
        adapted = super().outputs(outer, self.adaptation.adapt(params, inner)[0])
        return dataclasses.replace(adapted, unadapted=super().outputs(outer, params))

    def inner_objective(self, explored: Explored, params: Params) -> Objective:
        """A further loss on the policies that gathered the inner steps' episodes."""
        return 0.0, {}
