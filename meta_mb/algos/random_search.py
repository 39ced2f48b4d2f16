"""Updates that need returns alone, such as augmented random search (Mania et al. 2018)."""

from typing import NamedTuple

import numpy as np

from meta_mb.algos.algo import Algo, Update
from meta_mb.core import Params, Tree
from meta_mb.core.arrays import repeat
from meta_mb.core.settings import ARSSettings, SearchSettings
from meta_mb.policies import Policy


class Perturbations(NamedTuple):
    """Directions δ with a leading axis, and the `[2, direction]` results of θ + ν·δ and θ − ν·δ."""

    directions: Params
    returns: np.ndarray
    lengths: np.ndarray


class RandomSearch(Algo):
    """Proposes perturbed policies. `update` takes how they did, as `Perturbations`."""

    settings: SearchSettings = SearchSettings()

    def __init__(self, policy: Policy, settings: SearchSettings | None = None) -> None:
        super().__init__(policy)
        self.settings = settings or self.settings

    def propose(self, params: Params, rng: np.random.Generator) -> tuple[Params, Params]:
        """Antithetic sampling: random directions, and the policies along them, then against."""
        count, noise = self.settings.directions, np.float32(self.settings.noise)
        directions = {
            name: rng.standard_normal((count, *x.shape), np.float32)
            for name, x in self.trainable(params).items()
        }
        moved = {
            name: params[name] + noise * np.concatenate([x, -x]) for name, x in directions.items()
        }
        return directions, repeat(params, 2 * count) | moved


class ARS(RandomSearch):
    """θ ← θ + α/σ · mean((R₊ − R₋)·δ) over the top directions; σ is their returns' std."""

    settings: ARSSettings = ARSSettings()

    def update(
        self, params: Params, state: Tree, batch: Perturbations, rng: np.random.Generator
    ) -> Update:
        settings = self.settings
        returns = batch.returns - settings.alive_bonus * batch.lengths
        count = max(1, round(settings.top_share * returns.shape[1]))
        top = np.argsort(-returns.max(axis=0), kind="stable")[:count]
        weights = np.zeros(returns.shape[1])
        weights[top] = (returns[0, top] - returns[1, top]) / count
        if settings.scale_step and (std := returns[:, top].std()):
            weights /= std
        step = weighted_sum(settings.step_size * weights, batch.directions)
        return Update(params | {name: params[name] + x for name, x in step.items()}, state, {})


def weighted_sum(weights: np.ndarray, directions: Params) -> Params:
    return {name: np.tensordot(weights.astype(np.float32), x, 1) for name, x in directions.items()}
