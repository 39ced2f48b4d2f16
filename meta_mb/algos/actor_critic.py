"""A policy update, together with a fit of its value function."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from meta_mb.algos.algo import Algo, Update
from meta_mb.baselines.baseline import Baseline
from meta_mb.baselines.neural import NeuralBaseline
from meta_mb.core import Metrics, Params, Trajectories, Tree
from meta_mb.ops import compile_each
from meta_mb.ops.gradients import Objective
from meta_mb.optimizers.minibatch import MinibatchOptimizer


class ActorCritic(Algo):
    """Updates the policy by `actor`, and regresses the baseline on the batch's `targets`."""

    def __init__(self, actor: Algo, baseline: NeuralBaseline) -> None:
        super().__init__(actor.policy)
        self.actor, self.baseline = actor, baseline
        settings = baseline.settings
        self._inputs = compile_each(lambda batch, params: baseline.batch_inputs(batch, params)[0])
        self._optimizer = MinibatchOptimizer(
            self._value_loss, baseline.trainable, settings, settings.epochs, settings.minibatch_size
        )

    def first_params(self, rng: np.random.Generator) -> Params:
        return self.actor.first_params(rng) | self.baseline.init(rng)

    def trainable(self, params: Params) -> Params:
        return self.actor.trainable(params) | self.baseline.trainable(params)

    def init(self, params: Params) -> Tree:
        return {"actor": self.actor.init(params), "critic": self._optimizer.init(params)}

    def update(
        self, params: Params, state: Tree, batch: Trajectories, rng: np.random.Generator
    ) -> Update:
        def fit(features_from: Params, rng: np.random.Generator) -> tuple[Params, Tree, Metrics]:
            data = self._inputs(batch, features_from), batch.extras["targets"], batch.valid
            weights, steps = self.baseline.trainable(params), int(np.sum(batch.valid))
            return self._optimizer.run(weights, state["critic"], data, steps, batch.valid, rng)

        if self.policy.recurrent or self.baseline.is_head:  # it reads the updated policy's layers
            acted = self.actor.update(params, state.get("actor", {}), batch, rng)
            weights, critic, fitted = fit(acted.params, rng)
        else:  # neither needs the other, so each gets a core
            with ThreadPoolExecutor(1) as pool:
                [actor_rng], fitting = rng.spawn(1), pool.submit(fit, params, rng)
                acted = self.actor.update(params, state.get("actor", {}), batch, actor_rng)
                weights, critic, fitted = fitting.result()
        metrics = acted.metrics | {"ValueLoss": fitted["ValueLoss"]}
        return Update(acted.params | weights, {"actor": acted.state, "critic": critic}, metrics)

    def _value_loss(self, data: Any, params: Params) -> Objective:
        error = self.baseline.error(params, *data)
        return error, {"ValueLoss": error}


def with_critic(algo: Algo, baseline: Baseline) -> Algo:
    """The algorithm, made to train the baseline too if that has weights and it does not."""
    trains_it = isinstance(algo, ActorCritic) or getattr(algo, "head", None) is baseline
    if isinstance(baseline, NeuralBaseline) and not trains_it:
        return ActorCritic(algo, baseline)
    return algo
