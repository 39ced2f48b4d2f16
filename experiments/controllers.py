"""Conventional controllers for the process plants: PID with feed-forward, tuned by a search.

Run this to repeat the search. It prints the gains, and the returns on episodes that it did not see.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from meta_mb.core.trajectories import STEP_COLUMNS, Steps
from meta_mb_envs.plants import DosingTank, GasHeader, WaterBath

Predict = Callable[[np.ndarray, Any], tuple[np.ndarray, Any]]
"""From a batch of observations and a state, None at first, to actions and the next state."""

TUNING_SEEDS, SCORING_SEEDS = range(100, 140), range(1_000_000, 1_000_100)


class Loop(NamedTuple):
    """How a controller is wired to a plant. Its output is a fraction of the first action's range.

    Attributes:
        measured, wanted: The columns of the controlled variable and of its set point.
        span: The unit of the error.
        steady: The first action that holds the set point, by the plant's nominal balance.
        gains: Feed-forward, P, I, D, and the error within which it integrates. A sixth is that of
            a second actuator, which works against the first once that is shut (split range).
    """

    measured: int
    wanted: int
    span: float
    steady: Callable[[np.ndarray], np.ndarray]
    gains: tuple[float, ...]


def _bath_power(obs: np.ndarray) -> np.ndarray:
    return WaterBath.LOSS * (obs[:, 2] - obs[:, 3])


def _header_opening(obs: np.ndarray) -> np.ndarray:
    draw = GasHeader.DRAW * obs[:, 2] * np.sqrt(obs[:, 1] - GasHeader.ATMOSPHERE)
    return 100 * draw / GasHeader.SUPPLY


def _tank_dose(obs: np.ndarray) -> np.ndarray:
    return DosingTank.THROUGHPUT * obs[:, 1] / DosingTank.STOCK


LOOPS = {
    "WaterBath": Loop(1, 2, 10.0, _bath_power, (1.01, 0.866, 0.123, 1.12, 0.0294)),
    "GasHeader": Loop(0, 1, 1e4, _header_opening, (1.0, 1.24, 0.069, 1.39, 2.5e-05)),
    "DosingTank": Loop(0, 1, 1e-3, _tank_dose, (0.986, 2.4, 0.209, 2.46, 0.0483, 72.1)),
}


def env_id(plant: str) -> str:
    return f"MetaMB/{plant}-v0"


def _bounds(plant: str) -> np.ndarray:
    """The upper ones of the actions. The lower ones are 0."""
    space = gym.make(env_id(plant)).action_space
    assert isinstance(space, gym.spaces.Box)
    return space.high


def pid(plant: str, gains: Iterable[float] | None = None) -> Predict:
    """The derivative is that of the measurement, and the integral rests while it would wind up."""
    loop, high = LOOPS[plant], _bounds(plant)
    forward, kp, ki, kd, band, *split = loop.gains if gains is None else gains

    def predict(obs: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        measured = obs[:, loop.measured] / loop.span
        error = obs[:, loop.wanted] / loop.span - measured
        integral, before = (0, measured) if state is None else state
        feedback = kp * error + ki * integral - kd * (measured - before)
        output = forward * loop.steady(obs) / high[0] + feedback
        integrates = (output > 0) & (output < 1) & (np.abs(error) < band)
        fractions = np.stack([output, *(-gain * output for gain in split)], axis=1)
        return high * np.clip(fractions, 0, 1), (integral + error * integrates, measured)

    return predict


def uniform(plant: str) -> Predict:
    high, rng = _bounds(plant), np.random.default_rng(0)
    return lambda obs, _: (high * rng.random((len(obs), len(high))), None)


def constant(plant: str, fractions: Iterable[float]) -> Predict:
    action = _bounds(plant) * np.minimum(list(fractions), 1)
    return lambda obs, _: (np.tile(action, (len(obs), 1)), None)


def episodes(plant: str, predict: Predict, seeds: range) -> Steps:
    """An episode for each seed, run side by side, as the columns of an episode file."""
    envs = [gym.make(env_id(plant), disable_env_checker=True) for _ in seeds]
    obs = np.array([env.reset(seed=seed)[0] for env, seed in zip(envs, seeds, strict=True)])
    state, steps, truncated = None, [], np.array([False])
    while not truncated.all():
        actions, state = predict(obs, state)
        outcomes = [env.step(action)[:4] for env, action in zip(envs, actions, strict=True)]
        after, rewards, terminated, truncated = map(np.array, zip(*outcomes, strict=True))
        steps.append((obs, actions, rewards, after, terminated, truncated))
        obs = after
    columns = (np.concatenate(np.stack(x, axis=1)) for x in zip(*steps, strict=True))
    return dict(zip(STEP_COLUMNS, columns, strict=True))


def mean_return(plant: str, predict: Predict, seeds: range) -> float:
    return float(episodes(plant, predict, seeds)["rewards"].sum() / len(seeds))


def search(plant: str, build: Callable[..., Predict], first: np.ndarray, rounds: int) -> np.ndarray:
    """The cross-entropy method, over the logarithms of the numbers that `build` takes."""
    rng, mean, std = np.random.default_rng(100), np.log(first), np.ones(len(first))
    for _ in range(rounds):
        tried = mean + std * rng.standard_normal((40, len(mean)))
        scores = [mean_return(plant, build(plant, np.exp(x)), TUNING_SEEDS) for x in tried]
        elites = tried[np.argsort(scores)[-8:]]
        mean, std = elites.mean(0), np.sqrt(np.square(elites - mean).mean(0))
    return np.exp(mean)


if __name__ == "__main__":
    for name in LOOPS:
        actions = len(_bounds(name))
        found = search(name, pid, np.array([1, 1, 0.1, 1, 0.3, 1][: 4 + actions]), 20)
        held = search(name, constant, np.full(actions, 0.3), 4)
        players = {"tuned": pid(name, found), "best constant": constant(name, held)}
        players |= {"feed-forward alone": pid(name, np.eye(len(found))[0]), "random": uniform(name)}
        print(name, "gains", tuple(float(f"{gain:.3g}") for gain in found))
        for label, player in players.items():
            print(f"  {label}: {mean_return(name, player, SCORING_SEEDS):.4g}")
