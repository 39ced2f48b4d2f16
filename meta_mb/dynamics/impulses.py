"""Finding observations that are impulses, such as contact forces.

A model cannot predict one, and the Gaussian noise that it imagines in its place looks like nothing
real. Among many such entries, every imagined state is far from the data.
"""

import numpy as np

IGNORED_SCALE = 1e30
"""As a standard deviation, it turns an input into 0."""

_LEAST_ROWS, _LEAST_REST, _LEAST_VALUES, _MOST_CORRELATION = 1000, 0.2, 3, 0.9


def are_impulses(obs: np.ndarray, next_obs: np.ndarray) -> np.ndarray:
    """Which entries are often exactly 0, take many values otherwise, and do not last a step."""
    if len(obs) < _LEAST_ROWS:
        return np.zeros(obs.shape[1], bool)
    found = np.mean(obs == 0, axis=0) >= _LEAST_REST
    for entry in np.flatnonzero(found):
        now, then = obs[:, entry].astype(float), next_obs[:, entry]
        is_brief = np.var(then - now) > 2 * (1 - _MOST_CORRELATION) * np.var(now)
        found[entry] = is_brief and len(np.unique(now)) > _LEAST_VALUES
    return found
