"""Behaviour cloning: fitting a policy to an expert's actions."""

import numpy as np

from meta_mb.algos.algo import Algo, Update
from meta_mb.algos.objectives import log_likelihoods, own_loss
from meta_mb.core import Params, Trajectories, Tree
from meta_mb.core.settings import PassSettings
from meta_mb.ops import masked_mean, xp
from meta_mb.ops.gradients import Objective
from meta_mb.optimizers.minibatch import MinibatchOptimizer
from meta_mb.policies import Policy
from meta_mb.policies.unrolled import unroll

_NEARLY_ONE = 0.999  # the inverse of tanh is infinite at the bounds


class BehaviorCloning(Algo):
    """Lowers −mean(log π(sample)), where each step's target is in the extras as `sample`.

    A discrete target may be a whole distribution. A Gaussian's `log_std` is left alone: it would
    shrink to nothing on a deterministic expert, and leave no exploration.
    """

    def __init__(self, policy: Policy, settings: PassSettings | None = None) -> None:
        super().__init__(policy)
        self.settings = settings = settings or PassSettings()
        passes = settings.epochs, settings.minibatch_size, policy.recurrent
        self._optimizer = MinibatchOptimizer(self._objective, self.trainable, settings, *passes)

    def samples(self, actions: np.ndarray) -> np.ndarray:
        """The samples for which the policy takes these actions."""
        samples = self.policy.spec.encode(actions).astype(np.float32)
        squashes = getattr(getattr(self.policy, "settings", None), "squash", False)
        if squashes and not self.policy.spec.discrete:
            return np.arctanh(np.clip(samples, -_NEARLY_ONE, _NEARLY_ONE))
        return samples

    def trainable(self, params: Params) -> Params:
        return {k: x for k, x in super().trainable(params).items() if k != "log_std"}

    def init(self, params: Params) -> Tree:
        return self._optimizer.init(params)

    def update(
        self, params: Params, state: Tree, batch: Trajectories, rng: np.random.Generator
    ) -> Update:
        steps = int(np.sum(batch.valid))
        params, state, values = self._optimizer.run(params, state, batch, steps, batch.valid, rng)
        return Update(params, state, {"CloningLoss": values["CloningLoss"]})

    def _objective(self, batch: Trajectories, params: Params) -> Objective:
        features, _ = unroll(self.policy, params, batch)
        distribution = self.policy.distribution(params, features, xp)
        loss = -masked_mean(log_likelihoods(distribution, batch), batch.valid)
        return loss + own_loss(self.policy, params, features, batch)[0], {"CloningLoss": loss}
