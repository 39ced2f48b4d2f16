"""SVG(1) with experience replay (Heess et al. 2015)."""

from collections.abc import Callable
from functools import partial

import numpy as np

from meta_mb.algos import Algo
from meta_mb.core import Trajectories, Tree
from meta_mb.dynamics.ensemble import DynamicsEnsemble
from meta_mb.methods.svg import SVG_METHOD
from meta_mb.methods.svg.algo import SVG
from meta_mb.methods.svg.config import SVGRunSettings
from meta_mb.stages.off_policy import ModelReplayStage
from meta_mb.trainers.model_based import ModelReplayTrainer
from meta_mb.workers import Stage, StageFactory

_NEARLY_ONE = 1 - 1e-6


class ValueGradientStage(ModelReplayStage):
    """Gives SVG real transitions with their likelihoods, and the model."""

    def _transitions(self, batch: Trajectories) -> Tree:
        rows = super()._transitions(batch)
        if "sample" in batch.extras:
            samples, mean, log_std = (
                batch.extras[name][batch.valid] for name in ("sample", "mean", "log_std")
            )
            noise = (samples - mean) / np.exp(log_std)
            logs = -np.square(noise) / 2 - log_std - np.log(2 * np.pi) / 2
        else:  # random actions, or given ones, which count as uniformly random too
            actions = np.clip(np.float64(rows["actions"]), -_NEARLY_ONE, _NEARLY_ONE)
            samples, logs = np.arctanh(actions), np.log((1 - actions**2) / 2)
        return rows | {"samples": np.float32(samples), "log_likelihoods": np.float32(logs.sum(-1))}

    def _for_algo(self, minibatches: Tree) -> object:
        return minibatches, self._model


class SVGTrainer(ModelReplayTrainer):
    method = SVG_METHOD
    settings: SVGRunSettings
    model: DynamicsEnsemble

    def build_algo(self) -> Algo:
        return SVG(self.policy, self.model, self.settings.algo, self.networks)

    def collecting(self) -> Callable[..., Stage]:
        """Each sample is sent with its distribution, for importance weights."""
        return partial(super().collecting(), sends=("sample", "mean", "log_std"))

    def learning(self) -> StageFactory:
        return partial(ValueGradientStage, self.algo, self.settings)
