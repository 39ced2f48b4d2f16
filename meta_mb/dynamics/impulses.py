"""Finding observations that are impulses, such as contact forces.

A model cannot predict one, and the Gaussian noise that it imagines in its place looks like nothing
real. Among many such entries, every imagined state is far from the data. A few do no harm. Nor may
those be left out that come from outside, such as orders, as nothing else tells the policy of them.
"""

import numpy as np

from meta_mb.core import Params
from meta_mb.networks.running_mean_std import RunningMeanStd

IGNORED_SCALE = 1e30
"""As a standard deviation, it turns an input into 0."""

_LEAST_ROWS, _LEAST_REST, _LEAST_VALUES, _MOST_CORRELATION = 1000, 0.2, 3, 0.9
_LEAST_ENTRIES, _LEAST_EXPLAINED, _FREQUENT, _MOST_ROWS = 12, 0.1, 0.1, 5000
_LEAST_COMPONENTS, _LEAST_OVERLAP = 2, 0.8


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


def are_ignorable(obs: np.ndarray, next_obs: np.ndarray) -> np.ndarray:
    """The impulses that form vectors, if they are many and the other entries explain their timing.

    Even then, a frequent one stays if they say nothing of it. A rare one gives too little evidence.
    """
    found = are_impulses(obs, next_obs)
    found[found] = _form_vectors(obs[:, found] != 0)
    if found.sum() < _LEAST_ENTRIES:
        return np.zeros_like(found)
    rows = obs[:: 1 + len(obs) // _MOST_ROWS].astype(float)
    occurs = rows[:, found] != 0
    explained = _explained_variance(rows[:, ~found], occurs)
    is_ignorable = (explained > _LEAST_EXPLAINED) | (occurs.mean(axis=0) < _FREQUENT)
    found[found] = is_ignorable & (explained.mean() > _LEAST_EXPLAINED)
    return found


def ignored_note(before: Params, after: Params) -> str:
    """What to tell the user, if a model ignores more observations than it did."""
    if "ignored" not in after or np.array_equal(before["ignored"], after["ignored"]):
        return ""
    entries = np.flatnonzero(after["ignored"][0] > before["ignored"][0])
    runs = np.split(entries, np.flatnonzero(np.diff(entries) > 1) + 1)
    named = ", ".join(f"{x[0]} to {x[-1]}" if len(x) > 1 else str(x[0]) for x in runs)
    return (
        f"Observations {named} are ignored from now on, as they are impulses like contact forces; "
        "--model.ignore-impulses false keeps them"
    )


def _form_vectors(occurs: np.ndarray) -> np.ndarray:
    """Which columns occur at nearly the same steps as others do, like the components of a force."""
    counts = occurs.astype(np.float32)
    both = counts.T @ counts
    either = np.add.outer(np.diag(both), np.diag(both)) - both
    return np.sum(both >= _LEAST_OVERLAP * either, axis=0) >= _LEAST_COMPONENTS


def _explained_variance(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The adjusted R² of a linear regression, for each column of the targets."""
    inputs, targets = _standardized(inputs), _standardized(targets)
    weights, _, rank, _ = np.linalg.lstsq(inputs, targets, rcond=1e-6)
    freedom = len(inputs) - 1 - rank
    if freedom < 1:
        return np.zeros(targets.shape[1])
    return targets.var(axis=0) - np.square(targets - inputs @ weights).sum(axis=0) / freedom


def _standardized(rows: np.ndarray) -> np.ndarray:
    moments = RunningMeanStd.of(rows)
    return (rows - moments.mean) / moments.scale()
