"""The natural-gradient step of TRPO, on flat NumPy vectors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from meta_mb.core.settings import TRPOSettings

Product = Callable[[np.ndarray], np.ndarray]

_CAUTION = 0.95  # aiming just inside the limit saves most backtracks


class TrustRegionStep(NamedTuple):
    """The accepted change and what it led to. A rejected step changes nothing."""

    change: np.ndarray
    loss: float
    kl: float
    backtracks: int


def conjugate_gradient(
    product: Product, target: np.ndarray, steps: int
) -> tuple[np.ndarray, float]:
    """Approach the x with A·x = target, for a positive definite A. Returns x and xᵀ·A·x."""
    solution, residual, direction = np.zeros_like(target), target, target
    error = first_error = residual @ residual
    for _ in range(steps):
        if not error > 1e-20 * first_error:
            break
        image = product(direction)
        curvature = direction @ image
        if not curvature > 0:
            break
        solution = solution + error / curvature * direction
        residual = residual - error / curvature * image
        error, last_error = residual @ residual, error
        direction = residual + error / last_error * direction
    return solution, float(solution @ (target - residual))


def trust_region_step(
    loss: float,
    gradient: np.ndarray,
    fisher_product: Product,
    evaluate: Callable[[np.ndarray], tuple[float, float]],
    settings: TRPOSettings,
) -> TrustRegionStep:
    """Backtracking line search along the natural gradient, for a lower loss within the KL limit.

    `evaluate(change)` gives the true loss and KL divergence after a change.
    """
    direction, curvature = conjugate_gradient(
        lambda vector: fisher_product(vector) + settings.damping * vector,
        -gradient,
        settings.cg_steps,
    )
    if curvature > 0:
        change = _CAUTION * np.sqrt(2 * settings.max_kl / curvature) * direction
        for backtracks in range(settings.max_backtracks + 1):
            new_loss, kl = evaluate(change)
            if new_loss < loss and kl <= settings.max_kl:
                return TrustRegionStep(change, new_loss, kl, backtracks)
            # The KL grows with the square of the step, so its excess tells how far to go back.
            too_far = settings.max_kl < kl < np.inf
            shrink = max(0.1, _CAUTION * np.sqrt(settings.max_kl / kl)) if too_far else 0.5
            change = change * shrink
    return TrustRegionStep(np.zeros_like(gradient), loss, 0.0, settings.max_backtracks + 1)
