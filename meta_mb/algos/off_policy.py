"""What the algorithms that learn from replay share."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

from meta_mb.algos.algo import Algo, Update
from meta_mb.core import Params, Tree, UserError
from meta_mb.core.arrays import Array, to_numpy
from meta_mb.core.seeds import draw_keys
from meta_mb.ops import hyperparameter, jit
from meta_mb.ops.gradients import check_finite
from meta_mb.ops.random import normal_noise
from meta_mb.optimizers.adam import repeat_steps
from meta_mb.policies import Policy

Stepped = tuple[Params, Tree, Array, Array]
"""The new weights and state, the `logged` values, and each transition's TD error."""


class ReplayAlgo(Algo):
    """Trains a squashed Gaussian policy on minibatches, as `[update, transition, ...]` arrays.

    With them comes one `reward_scale`, which compiled code finds among the parameters and divides
    rewards by, and there may be a `rate_factor` for `scheduled`. All updates are one compiled call.
    """

    logged: ClassVar[tuple[str, ...]]
    takes_discrete: ClassVar[bool] = False

    def __init__(self, policy: Policy) -> None:
        if policy.spec.discrete and not self.takes_discrete:
            raise UserError("this method needs continuous actions")
        if policy.recurrent:
            raise UserError("this method needs a policy without memory; set policy.cell to none")
        if not (policy.stochastic and getattr(getattr(policy, "settings", None), "squash", True)):
            raise UserError("this method needs policy.squash and policy.stochastic to be true")
        super().__init__(policy)
        self._compiled_updates = jit(self._updates)

    def update(self, params: Params, state: Tree, batch: Tree, rng: np.random.Generator) -> Update:
        rows = dict(batch)
        scale = {"reward_scale": rows.pop("reward_scale")}
        scale["rate_factor"] = np.array(rows.pop("rate_factor", 1), np.float32)
        weights, state, logged, errors = self._compiled_updates(
            params | scale, state, rows, draw_keys(rng, 1)[0]
        )
        params = params | check_finite(to_numpy(weights))
        metrics = dict(zip(self.logged, np.mean(logged, axis=0).tolist(), strict=True))
        return Update(params, to_numpy(state), metrics, np.asarray(errors))

    @abstractmethod
    def update_once(self, params: Params, state: Tree, batch: Tree, noise: Any) -> Stepped:
        """One compiled update. `noise` is its part of what `draw_noise` gave."""

    def draw_noise(self, updates: int, rows: int, key: Array) -> Any:
        """For each update, two standard normal draws for each action."""
        return normal_noise([updates, 2, rows, self.policy.spec.action_size], key)

    def _updates(self, params: Params, state: Tree, batches: Tree, key: Array) -> Stepped:
        count, size = batches["observations"].shape[:2]
        noise = self.draw_noise(count, size, key)

        def step(number: Array, weights: Params, state: Tree, *records: Any) -> Any:
            inputs = tf.nest.map_structure(lambda x: x[number], (batches, noise))
            weights, state, *results = self.update_once(params | weights, state, *inputs)
            written = [x.write(number, result) for x, result in zip(records, results, strict=True)]
            return weights, state, *written

        records = [tf.TensorArray(tf.float32, count) for _ in range(2)]
        weights, state, *records = repeat_steps(
            step, count, self.trainable(params), state, *records
        )
        return weights, state, records[0].stack(), records[1].stack()


def scheduled(rate: float, params: Params) -> Array:
    """A learning rate, as far as its schedule has lowered it."""
    return hyperparameter(rate) * params.get("rate_factor", 1.0)


def polyak_update(targets: Params, weights: Params, rate: float) -> Params:
    """Polyak averaging, the soft update of a target network: θ′ ← θ′ + τ·(θ − θ′)."""
    rate = hyperparameter(rate)
    return {name: x + rate * (weights[name] - x) for name, x in targets.items()}
