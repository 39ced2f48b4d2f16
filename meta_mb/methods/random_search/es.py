"""Evolution strategies (Salimans et al. 2017)."""

import numpy as np

from meta_mb.algos import Update
from meta_mb.algos.random_search import Perturbations, RandomSearch, weighted_sum
from meta_mb.core import Params, Tree
from meta_mb.core.arrays import to_numpy
from meta_mb.methods.random_search.config import ESSettings
from meta_mb.optimizers.adam import adam_init, adam_step


class ES(RandomSearch):
    """An Adam step along mean((u₊ − u₋)·δ) / 2ν, where u is a return's rank within ±0.5."""

    settings: ESSettings = ESSettings()

    def init(self, params: Params) -> Tree:
        return adam_init(self.trainable(params))

    def update(
        self, params: Params, state: Tree, batch: Perturbations, rng: np.random.Generator
    ) -> Update:
        settings, ranks = self.settings, centered_ranks(batch.returns)
        utilities = (ranks[0] - ranks[1]) / (ranks.size * settings.noise)
        uphill = weighted_sum(utilities, batch.directions)
        gradient = {name: settings.weight_decay * params[name] - x for name, x in uphill.items()}
        weights, state = adam_step(params, gradient, state, settings.step_size)
        return Update(params | to_numpy(weights), to_numpy(state), {})


def centered_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks from −0.5 for the least to 0.5 for the greatest. Equal values share their mean rank."""
    ordered = np.sort(values, axis=None)
    left, right = np.searchsorted(ordered, values), np.searchsorted(ordered, values, "right")
    return (left + right - 1) / 2 / (values.size - 1) - 0.5
