"""Proximal meta-policy search (Rothfuss et al. 2019)."""

import numpy as np

from meta_mb.algos import Update
from meta_mb.algos.objectives import mean_kl
from meta_mb.algos.ppo import PPO
from meta_mb.core import Params, Trajectories, Tree
from meta_mb.meta_algos.meta_algo import Explored, MetaAlgo
from meta_mb.methods.maml.config import ProMPSettings
from meta_mb.ops.gradients import Objective

_WEIGHT_LIMITS = 1e-8, 1e8  # halving to 0 or doubling to infinity could never be undone


class ProMP(MetaAlgo, PPO):
    """PPO on the adapted policies. Each of its steps takes the inner steps anew.

    The inner batches grow stale as the policy moves, so that move is penalised by
    `inner_kl_weight` times its KL divergence.
    """

    settings: ProMPSettings = ProMPSettings()

    def init(self, params: Params) -> Tree:
        return {
            "optimizer": super().init(params),
            "weight": np.float32(self.settings.inner_kl_weight),
        }

    def update(
        self, params: Params, state: Tree, batch: list[Trajectories], rng: np.random.Generator
    ) -> Update:
        weight, target = np.asarray(state["weight"]), self.settings.inner_kl_target
        # The weight travels with the parameters, so that a new one needs no new compilation.
        moved, optimizer, metrics, *_ = super().update(
            params | {"inner_kl_weight": weight}, state["optimizer"], batch, rng
        )
        del moved["inner_kl_weight"]
        metrics["InnerKLWeight"] = float(weight)
        if target is not None and not target / 1.5 <= metrics["InnerKL"] <= target * 1.5:
            weight = np.clip(weight * (2 if metrics["InnerKL"] > target else 0.5), *_WEIGHT_LIMITS)
        return Update(moved, {"optimizer": optimizer, "weight": weight}, metrics)

    def inner_objective(self, explored: Explored, params: Params) -> Objective:
        kl = sum(mean_kl(*each) for each in explored) / len(explored)
        return params.get("inner_kl_weight", self.settings.inner_kl_weight) * kl, {"InnerKL": kl}
