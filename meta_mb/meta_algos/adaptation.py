"""MAML's inner loop (Finn et al. 2017)."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from meta_mb.algos import Algo
from meta_mb.algos.objectives import action_distribution, advantages, log_likelihoods, with_gradient
from meta_mb.core import Params, Trajectories
from meta_mb.core.arrays import Array, repeat, to_numpy
from meta_mb.core.settings import AdaptationSettings
from meta_mb.ops import compile_each, masked_mean
from meta_mb.policies import Policy


class Rounds(NamedTuple):
    """The batch that was sampled after 0, 1, ... inner steps, and the adapted policies."""

    batches: list[Trajectories]
    adapted: Params


class Adaptation:
    """Policy-gradient steps on one task's episodes: θ′ = θ + α·∇ mean(log π · A)."""

    def __init__(self, policy: Policy, settings: AdaptationSettings | None = None) -> None:
        self.policy = policy
        self.settings = settings or AdaptationSettings()
        self._adapt_each = compile_each(lambda item: self.adapt(item[0], [item[1]]))

    def adapt(self, params: Params, batches: Sequence[Trajectories]) -> Params:
        """One task's parameters after a step on each batch. Differentiable to any order."""
        for batch in batches:
            params = self._step(params, batch)
        return params

    def run(
        self, params: Params, tasks: int, sample: Callable[[Params, int], Trajectories]
    ) -> Rounds:
        """Sample and adapt in turn, for all tasks at once.

        `sample(params, steps_taken)` gives a processed batch from per-task parameters.
        """
        adapted = repeat(params, tasks)
        batches = [sample(adapted, 0)]
        for step in range(self.settings.steps):
            adapted = self._adapt_each((adapted, batches[-1]))
            batches.append(sample(adapted, step + 1))
        return Rounds(batches, to_numpy(adapted))

    def _step(self, params: Params, batch: Trajectories) -> Params:
        def objective(params: Params) -> tuple[Array, None]:
            log_probs = log_likelihoods(action_distribution(self.policy, params, batch), batch)
            return masked_mean(log_probs * advantages(batch), batch.valid), None

        gradient, _ = with_gradient(objective, self.policy, params)
        size = self.settings.step_size
        return {**params, **{name: params[name] + size * value for name, value in gradient.items()}}


class MetaAlgo(Algo):
    """An algorithm whose `update` takes the batches of `adaptation.run`."""

    adaptation: Adaptation
