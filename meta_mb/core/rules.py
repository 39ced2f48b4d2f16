"""Checking a reward or termination function against what the environment really did."""

import numpy as np

from meta_mb.core.errors import describe
from meta_mb.core.spec import TransitionFunction

_TOLERANCE = 1e-4  # of the largest reward
_ROUNDING, _TRIES = 4e-7, 16  # a few units in float32's last place


def disagreement(rule: TransitionFunction, inputs: list[np.ndarray], real: np.ndarray) -> str:
    """In words, where the rule misses the `real` values of some transitions. Empty if nowhere.

    An environment may compute from a finer state than it shows. So a value also agrees if rounding
    the observations otherwise would explain it, as at the edge of a bonus or of a fall.

    Args:
        inputs: The observations, actions and next observations, one transition to a row.
    """
    slack, rng = _TOLERANCE * np.abs(real.astype(float)).max(initial=0), np.random.default_rng(0)
    obs, actions, next_obs = (x.astype(float) for x in inputs)
    try:
        with np.errstate(all="ignore"):
            low = high = stated = np.asarray(rule(obs, actions, next_obs, np), float)
            if stated.shape != real.shape:
                return f"for {len(real)} transitions it gave shape {stated.shape}"
            for _ in range(_TRIES):
                if not (misses := ~((low - slack <= real) & (real <= high + slack))).any():
                    return ""
                near = [x * (1 + _ROUNDING * rng.choice([-1, 1], x.shape)) for x in (obs, next_obs)]
                values = np.asarray(rule(near[0], actions, near[1], np), float)
                low, high = np.minimum(low, values), np.maximum(high, values)
    except Exception as error:
        return f"on a batch it raised {describe(error)}"
    worst = np.argmax(np.where(misses, np.nan_to_num(np.abs(stated - real), nan=np.inf), -1))
    if real.dtype == bool:
        return f"it gave {bool(stated[worst])} where step() gave {real[worst]}"
    return f"it gave {stated[worst]:.6g} where step() gave {real[worst]:.6g}"
