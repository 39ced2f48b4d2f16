"""Making an ensemble's standard deviation mean what it says."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from meta_mb.networks.running_mean_std import RunningMeanStd

_COVERED = 0.9
_NORMAL_QUANTILE = NormalDist().inv_cdf((1 + _COVERED) / 2)
_LEAST_VARIANCE = 1e-4  # of standardised inputs, in any direction


def pooled_std(means: np.ndarray, stds: np.ndarray) -> np.ndarray:
    """That of the members' mixture: their own noise, and their disagreement. It is never 0."""
    return np.sqrt(np.mean(np.square(stds), axis=0) + means.var(axis=0) + 1e-30)


def std_factors(
    means: np.ndarray, stds: np.ndarray, real: np.ndarray, held_out: np.ndarray
) -> np.ndarray:
    """For each outcome, the factor on `pooled_std` with which 90% intervals cover 90% of new data.

    No row is held out from all members. So the errors of the members' mean are scaled by how much
    worse a member is on its held-out rows than on all.

    Args:
        means, stds: `[member, row, outcome]`.
        held_out: `[member, row]`.
    """

    def quantile(errors: np.ndarray) -> np.ndarray:
        return np.quantile(errors, _COVERED, axis=0)

    std = pooled_std(means, stds)
    each, together = np.abs(means - real) / std, np.abs(means.mean(axis=0) - real) / std
    on_all = quantile(each.reshape(-1, each.shape[-1]))
    gap = quantile(each[held_out]) / np.maximum(on_all, 1e-30) if held_out.any() else 1
    return quantile(together) * np.maximum(gap, 1) / _NORMAL_QUANTILE


@dataclass(frozen=True)
class Support:
    """The ellipsoid that holds the data's inputs. Members may well agree far outside it."""

    mean: np.ndarray
    whitening: np.ndarray
    radius: float = 0.0

    @classmethod
    def of(cls, inputs: np.ndarray) -> Self:
        moments = RunningMeanStd.of(inputs)
        standard = (inputs - moments.mean) / moments.scale()
        variances, axes = np.linalg.eigh(standard.T @ standard / len(inputs))
        whitening = (
            axes / np.sqrt(np.maximum(variances, _LEAST_VARIANCE)) / moments.scale()[:, None]
        )
        return cls(moments.mean, whitening, cls(moments.mean, whitening).excess(inputs).max())

    def excess(self, inputs: np.ndarray) -> np.ndarray:
        """The Mahalanobis distance beyond it."""
        distance = np.linalg.norm((inputs - self.mean) @ self.whitening, axis=-1)
        return np.maximum(distance - self.radius, 0)
