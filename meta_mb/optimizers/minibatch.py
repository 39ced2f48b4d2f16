"""Minimising a loss by Adam, with all the steps on a batch in one call."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from meta_mb.core import Metrics, Params, Tree
from meta_mb.core.arrays import Array, to_numpy
from meta_mb.core.settings import AdamSettings
from meta_mb.ops import compile_each, graph, jit
from meta_mb.ops.gradients import Objective, check_finite, with_gradient
from meta_mb.optimizers.adam import (
    adam_init,
    adam_step,
    clip_by_global_norm,
    gradient_step,
    repeat_steps,
)


class MinibatchOptimizer:
    """Makes `epochs` passes over a batch, which is a nest of `[task, row, time, ...]` arrays.

    Args:
        objective: From one task's batch, or a minibatch, and the parameters to the loss and
            further values.
        trainable: Picks the parameters that change.
        minibatch_size: Steps in an Adam step. With None, each takes the mean over all tasks.
        whole_rows: A minibatch is `[row, time, ...]`, not `[step, ...]`.
    """

    def __init__(
        self,
        objective: Callable[[Any, Params], Objective],
        trainable: Callable[[Params], Params],
        settings: AdamSettings,
        epochs: int = 1,
        minibatch_size: int | None = None,
        whole_rows: bool = False,
    ) -> None:
        self._objective, self._trainable, self._settings = objective, trainable, settings
        self._epochs, self._minibatch_size, self._whole_rows = epochs, minibatch_size, whole_rows
        self._objectives, self._gradients = compile_each(objective), compile_each(self._gradient)
        self._compiled_step = jit(self._step)
        self._compiled_passes = jit(self._minibatch_passes)
        self._compiled_run = graph(self._run)

    def init(self, params: Params) -> Tree:
        return {"adam": adam_init(self._trainable(params)), "seen": 0}

    def run(
        self,
        params: Params,
        state: Tree,
        batch: Any,
        steps: int,
        valid: Array,
        rng: np.random.Generator,
    ) -> tuple[Params, Tree, Metrics]:
        """The new parameters and state, and the objective's further values with the former.

        The batch's `steps` move the schedule on. Minibatches are drawn from its `valid` steps.
        """
        rate = self._settings.rate_at(int(state["seen"]))
        plan = None if self._minibatch_size is None else self._plan(np.asarray(valid), rng)
        weights, adam, values = self._compiled_run(
            batch, params, state["adam"], np.float32(rate), plan
        )
        weights = check_finite(to_numpy(weights))
        metrics = {name: float(np.mean(x)) for name, x in values.items()} | {"LearningRate": rate}
        return params | weights, {"adam": to_numpy(adam), "seen": state["seen"] + steps}, metrics

    def _plan(self, valid: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Shuffled indices as `[minibatch, size]`, and how many of those minibatches to use.

        The shape depends on the batch's shape alone, so that nothing is compiled again. An
        epoch's last minibatch is filled up from its first.
        """
        size = self._minibatch_size or 1
        if self._whole_rows:
            size, valid = max(1, size // valid.shape[-1]), np.max(valid, axis=-1)
        size, usable = min(size, valid.size), np.flatnonzero(valid)
        count, most = -(-len(usable) // size), -(-valid.size // size)
        order = [np.resize(rng.permutation(usable), count * size) for _ in range(self._epochs)]
        indices = np.resize(np.concatenate(order), (self._epochs * most, size))
        return indices.astype(np.int32), np.array(self._epochs * count, np.int32)

    def _run(self, batch: Any, params: Params, adam: Tree, rate: Array, plan: Any) -> Any:
        if plan is None:
            weights, adam = self._full_passes(batch, params, adam, rate)
        else:
            weights, adam = self._compiled_passes(batch, params, adam, rate, *plan)
        return weights, adam, self._objectives(batch, params | weights)[1]

    def _full_passes(self, batch: Any, params: Params, adam: Tree, rate: Array) -> Any:
        weights = self._trainable(params)
        for _ in range(self._epochs):
            by_task = self._gradients(batch, params | weights)
            gradient = {name: tf.reduce_mean(x, axis=0) for name, x in by_task.items()}
            weights, adam = self._compiled_step(weights, gradient, adam, rate)
        return weights, adam

    def _minibatch_passes(
        self, batch: Any, params: Params, adam: Tree, rate: Array, indices: Array, count: Array
    ) -> Any:
        axes = 2 if self._whole_rows else 3
        flat = tf.nest.map_structure(lambda x: tf.reshape(x, [-1, *x.shape[axes:]]), batch)

        def step(number: Array, weights: Params, adam: Tree) -> Any:
            part = tf.nest.map_structure(lambda x: tf.gather(x, indices[number]), flat)
            objective = partial(self._objective, part, params | weights)
            return gradient_step(objective, weights, adam, rate, self._settings)[:2]

        return repeat_steps(step, count, self._trainable(params), adam)

    def _gradient(self, batch: Any, params: Params) -> Params:
        return with_gradient(lambda: self._objective(batch, params), self._trainable(params))[0]

    def _step(self, weights: Params, gradient: Params, adam: Tree, rate: Array) -> Any:
        gradient = clip_by_global_norm(gradient, self._settings.max_gradient_norm)
        return adam_step(weights, gradient, adam, rate, self._settings.momentum)
