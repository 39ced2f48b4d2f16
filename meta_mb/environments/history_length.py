"""Finds how many past steps a policy and a model need to see, from a run's first real steps.

Regressions predict the change of each observation. Either of two tests calls for a history:

- An action is *delayed* if its effect is much clearer some steps later than at once.
- State is *hidden* if a history more than halves the error of a nonlinear model. Sensor noise
  cannot do that, since a history averages out the current reading's noise but not the next one's.

The history then reaches back to each action's clearest effect, and further while the error falls.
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

_SPARE_ROWS = 40  # that a regression needs beyond its number of inputs
_WIDEST = 64  # observations in a regression
_SIGNIFICANT = 5.0  # standard errors
_NEGLIGIBLE = 0.005  # an error, as a share of the variance


class HistoryChoice(NamedTuple):
    """A history's length, which is 0 for none, and a clause that tells users why."""

    length: int
    reason: str


class _Data(NamedTuple):
    """Standardised columns, with a row for each step."""

    obs: np.ndarray
    actions: np.ndarray
    changes: np.ndarray
    age: np.ndarray  # how many steps of a row's episode are known before it
    numbers: np.ndarray  # of the observations whose `changes` these are
    is_whole: bool  # no observation was left out

    def regression(self, length: int, age: int) -> tuple[np.ndarray, np.ndarray]:
        """Inputs with a history of that `length`, and targets, of the rows of at least that age."""
        rows = np.flatnonzero(self.age >= age)
        actions = [self.actions[rows - lag] for lag in range(length + 1)]
        lags = range(1, min(length, max(2, 40 // len(self.numbers))) + 1)
        inputs = [self.obs[rows], *actions, *(self.changes[rows - lag] for lag in lags)]
        return np.column_stack([np.ones(len(rows)), *inputs]), self.changes[rows]


class _Delay(NamedTuple):
    lag: int
    t_statistic: float
    target: int


def find_history(steps: Steps, spec: EnvSpec) -> HistoryChoice:
    """The shortest history with which the next observation is predicted clearly better."""
    data = _prepared(steps, spec)
    delays = _delays(data) if data else []
    if data and delays and max(delay.t_statistic for delay in delays) < 3 * _SIGNIFICANT:
        # A policy's past actions can stand in for a nonlinear function of the observation.
        now, y = data.regression(0, 0)
        delays = _delays(data, _products(now, y[:, max(delays).target]))
    if data and delays:
        lag, _, target = max(delays)
        wait = f"{lag} steps" if lag > 1 else "a step"
        reason = f"an action takes {wait} to show clearly in observation {data.numbers[target]}"
        return HistoryChoice(_length(data, target, lag), reason)
    if data and (hidden := _hidden_state(data)):
        target, without, within = hidden
        return HistoryChoice(
            _length(data, target, 1),
            f"with a history, the error in predicting the change of observation "
            f"{data.numbers[target]} falls from {without:.0%} to {within:.0%} of its variance",
        )
    return HistoryChoice(0, "no history helps to predict the next observation")


def _prepared(steps: Steps, spec: EnvSpec) -> _Data | None:
    """None if there is too little to go by."""
    is_wide = spec.observation_size + spec.action_width > 40  # and so, slow to fit
    steps = {name: x[: MOST_STEPS // 2 if is_wide else MOST_STEPS] for name, x in steps.items()}
    ends = np.logical_or(steps["terminated"], steps["truncated"])
    if np.sum(~ends) < _SPARE_ROWS:
        return None
    rows = np.arange(len(ends))
    age = rows - np.maximum.accumulate(rows * np.r_[True, ends[:-1]])
    kept = np.s_[:, :: 1 + spec.observation_size // 2049]  # some of an image's pixels
    obs, following = (_finite(steps[x][kept]) for x in ("observations", "next_observations"))
    actions = _standard(_finite(spec.encode(steps["actions"])))
    precision = np.where((obs == obs.astype(np.float32)).all(axis=0), 3e-7, 1e-14)
    moving = np.flatnonzero(np.ptp(following - obs, axis=0) > precision * np.abs(obs).max(axis=0))
    if not len(moving):
        return None
    inputs, changes = np.flatnonzero(np.ptp(obs, axis=0)), _standard((following - obs)[:, moving])
    if not (is_whole := len(inputs) <= _WIDEST):  # keep those that follow the actions most closely
        u, y = actions.astype(np.float32), changes.astype(np.float32)
        links = [np.abs(np.roll(u, k, axis=0).T @ y).max(axis=0) for k in range(LONGEST + 1)]
        best = np.argsort(-np.max(links, axis=0))[:_WIDEST]
        inputs, moving, changes = moving[best], moving[best], changes[:, best]
    numbers = moving * kept[1].step
    return _Data(_standard(obs[:, inputs]), actions, changes, age, numbers, is_whole)


def _delays(data: _Data, *known: np.ndarray) -> list[_Delay]:
    """The clearest effect of each delayed action, given the observation and what else is `known`.

    A late effect counts if its t statistic is significant, and twice that of the current action.
    """
    width, found = data.actions.shape[1], dict[int, _Delay]()
    current = np.column_stack([np.ones(len(data.obs)), data.obs, *known, data.actions])
    clearest = np.full(width, _SIGNIFICANT)
    for lag in range(1, LONGEST + 1):
        rows = np.flatnonzero(data.age >= lag)
        x = np.c_[current[rows], data.actions[rows - lag]]
        if len(x) < _SPARE_ROWS + x.shape[1]:
            break
        now, late = np.split(_t_statistics(x, data.changes[rows], last=2 * width), 2)
        for i in np.flatnonzero(late.max(axis=1) > np.maximum(clearest, 2 * now.max(axis=1))):
            clearest[i] = late[i].max()
            found[int(i)] = _Delay(lag, clearest[i], int(late[i].argmax()))
    return list(found.values())


def _hidden_state(data: _Data) -> tuple[int, float, float] | None:
    """A target that a history predicts clearly better, and its errors without and with one."""
    nonlinear: dict[int, np.ndarray] = {}
    for length in (1, 2, 4, 8, 14, LONGEST) if data.is_whole else ():
        (now, y), (past, _) = data.regression(0, length), data.regression(length, length)
        if len(y) < _SPARE_ROWS + 2 * past.shape[1] or len(nonlinear) > 2:
            break
        plain, helped = _errors(now, y), _errors(past, y)
        ratios = (helped + _NEGLIGIBLE) / np.minimum(plain, 1)
        # No small model fits all of a large robot, so a history always helps with a few targets.
        predictable = np.sum(helped < 0.35)
        is_large, share = predictable > 6, np.sum(ratios < 0.5) / max(predictable, 1)
        needed = 0.05 if is_large and share < 0.4 else 0.4
        suspects = [j for j in np.argsort(ratios).tolist() if ratios[j] < 1.5 * needed]
        for j in suspects[: 6 if share > 0.9 else 2]:
            if j not in nonlinear:
                nonlinear[j] = _products(data.regression(0, 0)[0], data.changes[:, j])
            terms = nonlinear[j][data.age >= length]
            without = min(plain[j], float(_errors(np.c_[now, terms], y[:, j])), 1)
            within = min(helped[j], float(_errors(np.c_[past, terms], y[:, j])))
            matters = without > 0.15 or (not is_large and within < 0.2 * without)
            if matters and within + _NEGLIGIBLE < needed * without:
                return j, without, within
    return None


def _length(data: _Data, target: int, guess: int) -> int:
    """How long a history must be, given that the `target` needs one."""
    if data.obs.shape[1] + data.actions.shape[1] > 100:  # too many inputs to refine the guess
        return guess
    # Given the last change, an action that passes through a hidden lag shows most at its onset.
    last = np.roll(data.changes, 1, axis=0) * (data.age > 0)[:, None]
    terms = _products(np.c_[data.regression(0, 0)[0], last], data.changes[:, target])
    length = max((delay.lag for delay in _delays(data, last, terms)), default=guess)
    length += length < guess
    # An action may reach the target late, though another sensor shows it at once.
    one = data._replace(changes=data.changes[:, [target]])
    if data.actions.shape[1] * data.obs.shape[1] <= 8:  # an effect's sign may depend on the state
        scaled = [data.actions * x[:, None] for x in data.obs.T]
        one = one._replace(actions=np.hstack([data.actions, *scaled]))
    if delays := _delays(one, last, terms):
        length = max(length, max(delays, key=lambda delay: delay.t_statistic).lag)
    for longer in range(length + 1, LONGEST + 1):
        (short, y), (long, _) = data.regression(length, longer), data.regression(longer, longer)
        if len(y) < _SPARE_ROWS + 2 * long.shape[1]:
            break
        ratio = (_errors(long, y[:, target]) + _NEGLIGIBLE) / _errors(short, y[:, target])
        if ratio < (0.8 if longer == length + 1 else 0.3):
            length = longer
    return length


def _products(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Nonlinear terms that predict y, by forward selection: an earlier term times an input."""
    waves = [f(rate * x) for f in (np.sin, np.cos) for rate in (1, 2, 4)]
    terms, basis = np.hstack([x, np.abs(x), np.tanh(3 * x), *waves]), np.linalg.qr(x)[0]
    for _ in range(20):
        left = y - basis @ (basis.T @ y)
        scores = ((terms.T * left) @ x) ** 2 / (terms.T**2 @ x**2 + 1e-9)
        best = np.unravel_index(np.argsort(-scores, axis=None)[:30], scores.shape)
        new = terms[:, best[0]] * x[:, best[1]]
        fresh = new - basis @ (basis.T @ new)
        fresh /= np.linalg.norm(fresh, axis=0) + 1e-6
        pick = np.abs(left @ fresh).argmax()
        basis, terms = np.c_[basis, fresh[:, pick]], np.c_[terms, _standard(new[:, pick])]
    return terms[:, -20:]


def _fit(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ridge regression: the matrix that turns targets into weights, and leave-one-out residuals."""
    solution = np.linalg.inv(x.T @ x + np.diag(np.r_[1e-6, np.full(x.shape[1] - 1, 1e-2)])) @ x.T
    leverage = np.einsum("ij,ji->i", x, solution)
    return solution, ((y - x @ (solution @ y)).T / (1 - leverage)).T


def _errors(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Mean squared errors. The largest are capped, or a few collisions or jumps would decide."""
    errors = _fit(x, y)[1] ** 2
    return np.minimum(errors, np.quantile(errors, 0.97, axis=0)).mean(axis=0) + 1e-9


def _t_statistics(x: np.ndarray, y: np.ndarray, last: int) -> np.ndarray:
    """`[input, target]`, for the `last` inputs. Residuals may be correlated in time."""
    solution, residuals = _fit(x, y)
    solution = solution[-last:]
    independent = np.outer(np.sum(solution**2, axis=1), np.mean(residuals**2, axis=0))
    blocks = zip(np.array_split(solution.T, 25), np.array_split(residuals, 25), strict=True)
    clustered = sum((a.T @ b) ** 2 for a, b in blocks)
    return np.abs(solution @ y) / np.sqrt(np.maximum(independent, clustered) + 1e-8)


def _finite(x: np.ndarray) -> np.ndarray:
    return np.nan_to_num(x.astype(float)).clip(-1e30, 1e30)


def _standard(x: np.ndarray) -> np.ndarray:
    x = x - x[0]  # which makes a constant exactly 0
    return (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1e-300)
