"""Trust-region policy optimisation (Schulman et al. 2015)."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from meta_mb.algos.algo import Update
from meta_mb.algos.objectives import action_distribution
from meta_mb.algos.surrogate import SurrogateAlgo
from meta_mb.core import Params, Tree
from meta_mb.core.arrays import Array
from meta_mb.core.settings import TRPOSettings
from meta_mb.ops import compile_each, distributions
from meta_mb.ops.distributions import Distribution
from meta_mb.ops.gradients import mean_gradient
from meta_mb.ops.masked import masked
from meta_mb.optimizers.trust_region import trust_region_step
from meta_mb.policies import Policy

_DIFFERENCE = 0.01  # the step length of the finite difference


class _States(NamedTuple):
    """The part of a batch that the Fisher matrix depends on."""

    observations: Array
    valid: Array


class TRPO(SurrogateAlgo):
    """Lowers −mean(π/π_old · A) while the mean KL(π_old ‖ π) stays under a limit."""

    settings: TRPOSettings = TRPOSettings()

    def __init__(self, policy: Policy, settings: TRPOSettings | None = None) -> None:
        super().__init__(policy, settings)
        self._fisher_products = compile_each(self.fisher_product)

    def update(self, params: Params, state: Tree, batch: Any, rng: np.random.Generator) -> Update:
        batch, tensors = tf.nest.map_structure(tf.convert_to_tensor, (batch, params))
        weights = self.trainable(params)
        states = self._fisher_batch(batch)

        def fisher_product(vector: np.ndarray) -> np.ndarray:
            products = self._fisher_products(states, tensors, _unravel(vector, weights))
            return _ravel(mean_gradient(products), weights)

        def moved(change: np.ndarray) -> Params:
            return {**params, **_unravel(_ravel(weights, weights) + change, weights)}

        def outcome(change: np.ndarray) -> tuple[float, float]:
            loss, values = self.evaluate(batch, moved(change))
            return loss, values["KL"]

        gradient, loss = self.gradient(batch, params)
        step = trust_region_step(
            loss, _ravel(gradient, weights), fisher_product, outcome, self.settings
        )
        metrics = {"KL": step.kl, "SurrogateGain": loss - step.loss, "Backtracks": step.backtracks}
        if self.extra_loss:
            metrics["ExtraLoss"] = self.evaluate(batch, moved(step.change))[1]["ExtraLoss"]
        return Update(moved(step.change), state, metrics)

    def fisher_product(self, batch: Any, params: Params, vector: Params) -> Params:
        """One task's Fisher-vector product Jᵀ·M·J·v; J is the distribution's Jacobian."""
        weights = self.trainable(params)
        with tf.GradientTape(persistent=not self.policy.recurrent) as tape:
            tape.watch(weights)
            distribution, valid = self._constrained(batch, params)
        if self.policy.recurrent:
            tangent = self._central_difference(batch, params, vector)
        else:  # Jᵀ·u is linear in u, so its derivative with respect to u gives J·vector
            probe = {name: tf.zeros_like(value) for name, value in distribution.items()}
            with tf.GradientTape() as probe_tape:
                probe_tape.watch(probe)
                pulled = tape.gradient(distribution, weights, probe)
            tangent = probe_tape.gradient(pulled, probe, vector, unconnected_gradients="zero")
        product = distributions.fisher_product(distribution, tangent)
        count = tf.maximum(tf.reduce_sum(tf.cast(valid, vector[next(iter(vector))].dtype)), 1)
        product = {name: masked(value, valid) / count for name, value in product.items()}
        return tape.gradient(distribution, weights, product)

    def _central_difference(self, batch: Any, params: Params, vector: Params) -> Distribution:
        """About J·vector. A second derivative through a recurrent policy's loop is far slower."""
        step = _DIFFERENCE / tf.linalg.global_norm(list(vector.values()))

        def at(distance: Array) -> Distribution:
            moved = {name: params[name] + distance * x for name, x in vector.items()}
            return self._constrained(batch, params | moved)[0]

        ahead, behind = at(step), at(-step)
        return {name: (ahead[name] - behind[name]) / (2 * step) for name in ahead}

    def _constrained(self, batch: Any, params: Params) -> tuple[Distribution, Array]:
        """The distribution whose Fisher matrix shapes the step, and where it is valid."""
        return action_distribution(self.policy, params, batch), batch.valid

    def _fisher_batch(self, batch: Any) -> Any:
        """Evenly spaced valid steps of each task, as one row, or the batch if that is no more."""
        if self.policy.recurrent:  # a step means nothing without those before it
            return batch
        valid = np.asarray(batch.valid).reshape(len(batch.valid), -1)
        count = -(-self.settings.fisher_samples // len(valid))
        if count >= valid.shape[1]:
            return _States(batch.observations, batch.valid)
        indices = [np.flatnonzero(row) if row.any() else np.zeros(1, int) for row in valid]
        indices = [steps[np.linspace(0, len(steps) - 1, count).astype(int)] for steps in indices]
        obs = tf.reshape(batch.observations, [*valid.shape, -1])
        obs = tf.gather(obs, np.stack(indices)[:, None], batch_dims=1)
        # A task's model may have diverged at once in every rollout.
        has_steps = np.reshape(valid.any(axis=1), (-1, 1, 1))
        return _States(obs, tf.broadcast_to(has_steps, obs.shape[:-1]))


def _ravel(params: Params, like: Params) -> np.ndarray:
    return np.concatenate([np.ravel(params[name]) for name in like], dtype=np.float64)


def _unravel(vector: np.ndarray, like: Params) -> Params:
    parts = np.split(vector, np.cumsum([value.size for value in like.values()])[:-1])
    return {
        name: part.reshape(value.shape).astype(value.dtype)
        for (name, value), part in zip(like.items(), parts, strict=True)
    }
