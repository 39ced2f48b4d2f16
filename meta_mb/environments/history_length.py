"""Finds how many past steps a policy and a model need to see, from a run's first real steps.

Regressions predict the change of each observation, with and without a history. Two tests ask for
one. An action is *delayed* if its effect on the observations is much greater some steps later than
at once. State is *hidden* if a history halves the held-out error of a nonlinear model without one.
Sensor noise cannot do that: a history removes the current reading's noise, but not the next's.
"""

from typing import NamedTuple

import numpy as np

from meta_mb.core.spec import EnvSpec
from meta_mb.core.trajectories import Steps

LEAST_STEPS = 500
"""A run decides once it has this many real steps."""

MOST_STEPS = 2000
"""Later steps are not looked at."""

LONGEST = 20
"""The longest history that is tried."""

_LEAST_ROWS = 80
_MOST_INPUTS = 64
_FOLDS = 5


class HistoryChoice(NamedTuple):
    """A history's length, which is 0 for none, and a clause that tells users why."""

    length: int
    reason: str


class _Data(NamedTuple):
    """Standardised columns. A row's `age` is how many steps of its episode are known before it."""

    obs: np.ndarray
    actions: np.ndarray
    changes: np.ndarray
    age: np.ndarray
    numbers: np.ndarray


def find_history(steps: Steps, spec: EnvSpec) -> HistoryChoice:
    """The shortest history with which the next observation is predicted clearly better."""
    none = HistoryChoice(0, "no history helps to predict the next observation")
    data = _prepared(steps, spec)
    if data is None:
        return none
    found = [*_delays(data), *_hidden_state(data)]
    return max(found, key=lambda choice: choice.length, default=none)


def _prepared(steps: Steps, spec: EnvSpec) -> _Data | None:
    steps = {name: np.asarray(column[:MOST_STEPS]) for name, column in steps.items()}
    count = len(steps["actions"])
    if count < _LEAST_ROWS:
        return None
    obs, following, actions = (
        np.nan_to_num(x.reshape(count, -1).astype(float), posinf=0, neginf=0)
        for x in (steps["observations"], steps["next_observations"], spec.encode(steps["actions"]))
    )
    numbers = np.flatnonzero(np.ptp(following - obs, axis=0) > 1e-9 * np.abs(obs).max(axis=0))
    if not len(numbers):
        return None
    numbers = numbers[:: -(-len(numbers) // _MOST_INPUTS)]
    inputs = np.flatnonzero(np.ptp(obs, axis=0) > 0) if obs.shape[1] <= _MOST_INPUTS else numbers
    begins = np.r_[True, np.logical_or(steps["terminated"], steps["truncated"])[:-1]]
    age = np.arange(count) - np.maximum.accumulate(np.arange(count) * begins)
    changes = (following - obs)[:, numbers]
    return _Data(_standard(obs[:, inputs]), _standard(actions), _standard(changes), age, numbers)


def _standard(x: np.ndarray) -> np.ndarray:
    x = x - x.mean(axis=0)
    return x / np.maximum(x.std(axis=0), 1e-300)


def _delays(data: _Data) -> list[HistoryChoice]:
    """For each delayed action, the lag at which its effect is greatest."""
    width = data.actions.shape[1]
    best: dict[int, tuple[float, HistoryChoice]] = {}
    for lag in range(1, LONGEST + 1):
        rows = np.flatnonzero(data.age >= lag)
        x = np.c_[data.actions[rows], data.actions[rows - lag], data.obs[rows], np.ones(len(rows))]
        if len(rows) < _LEAST_ROWS + x.shape[1]:
            break
        solution = np.linalg.solve(x.T @ x + 1e-6 * np.eye(x.shape[1]), x.T)
        weights = solution @ data.changes[rows]
        errors = (data.changes[rows] - x @ weights) ** 2 * len(rows) / (len(rows) - x.shape[1])
        variances = solution[: 2 * width] ** 2 @ np.maximum(errors, errors.mean(axis=0) + 1e-9)
        now, late = np.split(np.abs(weights[: 2 * width]) / np.sqrt(variances), 2)
        is_delayed = late.max(axis=1) > np.maximum(5, 2 * now.max(axis=1))
        for action in np.flatnonzero(is_delayed).tolist():
            if late[action].max() > best.get(action, (0,))[0]:
                number = data.numbers[late[action].argmax()]
                reason = f"an action shows in observation {number} only {lag} step(s) later"
                best[action] = late[action].max(), HistoryChoice(lag, reason)
    return [choice for _, choice in best.values()]


def _hidden_state(data: _Data) -> list[HistoryChoice]:
    rows = np.flatnonzero(data.age >= 1)
    if len(rows) < _LEAST_ROWS or data.obs.shape[1] > 12:
        return []
    x, y = np.c_[data.obs[rows], data.actions[rows][:, :8], np.ones(len(rows))], data.changes[rows]
    first, second = np.triu_indices(x.shape[1])
    plain = np.minimum(_errors(x, y), _errors(x[:, first] * x[:, second], y))
    helped = _errors(np.c_[x, data.changes[rows - 1], data.actions[rows - 1]], y)
    return [
        HistoryChoice(1, f"the last step helps to predict observation {number}")
        for number in data.numbers[(helped < 0.4 * plain) & (plain > 0.2)]
    ]


def _errors(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The mean squared errors of ridge regression on held-out blocks of rows."""
    gram, moments = x.T @ x + 1e-3 * np.eye(x.shape[1]), x.T @ y
    blocks = zip(np.array_split(x, _FOLDS), np.array_split(y, _FOLDS), strict=True)
    errors = [b - a @ np.linalg.solve(gram - a.T @ a, moments - a.T @ b) for a, b in blocks]
    return np.mean(np.concatenate(errors) ** 2, axis=0)
