"""The history that `find_history` chooses where the right one is known.

Writes `experiments/results/history-lengths.csv`. The test was tuned on seeds from 100 up.
"""

import csv
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from machine import commit, hardware
from meta_mb.core.spec import EnvSpec
from meta_mb.core.trajectories import STEP_COLUMNS, Steps
from meta_mb.environments.factory import make_env
from meta_mb.environments.history_length import LEAST_STEPS, MOST_STEPS, find_history
from meta_mb.environments.spaces import describe_env

Env = gym.Env[Any, Any]


class Plant(gym.Env[Any, Any]):
    """Lags in series with these time constants, in steps. Only the last one is measured.

    Beside it are a set point that jumps and a sensor of pure noise. The range of levels is 1.
    """

    observation_space = gym.spaces.Box(-np.inf, np.inf, (3,))
    action_space = gym.spaces.Box(0, 1, (1,))

    def __init__(self, lags: tuple[float, ...], noise: float = 0.0) -> None:
        self.rates, self.noise = 1 - np.exp(-1 / np.array(lags)), noise

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        level, self.wanted = self.np_random.uniform(0.2, 0.8, 2)
        self.levels = np.full(len(self.rates), level)
        return self.read(), {}

    def step(self, action: Any) -> Any:
        self.levels += self.rates * (np.r_[action, self.levels[:-1]] - self.levels)
        if self.np_random.random() < 0.02:
            self.wanted = self.np_random.uniform(0.2, 0.8)
        return self.read(), 0.0, False, False, {}

    def read(self) -> np.ndarray:
        error, other = self.np_random.standard_normal(2)
        return 300 + 100 * np.array([self.levels[-1] + self.noise * error, self.wanted, other])


class Delayed(gym.Wrapper[Any, Any, Any, Any]):
    """Actions take effect `delays` steps late: one number for all actuators, or one for each."""

    def __init__(self, env: Env, delays: Any) -> None:
        super().__init__(env)
        self.delays = np.broadcast_to(delays, env.action_space.shape or ())

    def reset(self, **how: Any) -> Any:
        self.sent = [np.zeros_like(self.action_space.sample())] * self.delays.max()
        return self.env.reset(**how)

    def step(self, action: Any) -> Any:
        self.sent = [action, *self.sent[: self.delays.max()]]
        return self.env.step(np.choose(self.delays, self.sent))


def task(name: str, delay: Any = 0, late: int = 0, seen: Any = None) -> Env:
    """With actions that act after a `delay`, and the observations `seen`, `late` steps late."""
    env = make_env(name, {}, fallback_horizon=200)
    if seen is not None:
        space = gym.spaces.Box(-np.inf, np.inf, (len(seen),))
        env = gym.wrappers.TransformObservation(env, lambda obs: obs[list(seen)], space)
    env = gym.wrappers.DelayObservation(env, late) if late else env
    return Delayed(env, delay) if delay else env


def plant(lags: tuple[float, ...], delay: int = 0, noise: float = 0.0) -> Env:
    return Delayed(gym.wrappers.TimeLimit(Plant(lags, noise), 100), delay)


FULLY_OBSERVED = """Ant-v5 HalfCheetah-v5 Hopper-v5 Humanoid-v5 HumanoidStandup-v5 Pusher-v5
InvertedPendulum-v5 InvertedDoublePendulum-v5 Reacher-v5 Swimmer-v5 Walker2d-v5 Pendulum-v1
CartPole-v1 Acrobot-v1 MountainCar-v0 MountainCarContinuous-v0 FrozenLake-v1 Blackjack-v1
MetaMB/Ant-v0 MetaMB/SlimHumanoid-v0 MetaMB/Reacher-v0 MetaMB/Point2D-v0"""

CASES: list[tuple[partial[Env], int, int]] = [  # with the shortest and longest right answers
    *((partial(task, name), 0, 0) for name in FULLY_OBSERVED.split()),
    (partial(plant, (10,)), 0, 0),
    (partial(plant, (10,), noise=0.01), 0, 0),
    *((partial(task, "Pendulum-v1", delay=k), k, k + 1) for k in (1, 4, 12)),
    *((partial(task, f"{name}-v5", delay=3), 3, 4) for name in ("HalfCheetah", "Hopper", "Ant")),
    (partial(task, "CartPole-v1", delay=2), 2, 3),
    (partial(task, "Reacher-v5", delay=(1, 5)), 5, 6),
    (partial(task, "Pendulum-v1", late=2), 2, 3),
    (partial(task, "HalfCheetah-v5", late=6), 6, 7),
    (partial(task, "MetaMB/CartPoleNoVelocity-v0"), 1, 2),
    (partial(task, "Pendulum-v1", seen=range(2)), 1, 2),
    (partial(task, "HalfCheetah-v5", seen=range(8)), 1, 2),
    (partial(task, "Hopper-v5", seen=range(5)), 1, 2),
    (partial(task, "Ant-v5", seen=range(13)), 1, 2),
    (partial(plant, (5, 10)), 1, 2),
    (partial(plant, (5, 10), noise=0.002), 1, 5),
    (partial(plant, (10,), delay=8, noise=0.01), 8, 11),
    (partial(plant, (3, 10), delay=5, noise=0.002), 6, 10),
]


def collect(env: Env, seed: int, act: Callable[[Any], Any] | None = None) -> tuple[Steps, EnvSpec]:
    """`MOST_STEPS` steps, with uniformly random actions unless a policy is given."""
    spec, rng, rows = describe_env(env, 1000), np.random.default_rng(seed), []
    obs = spec.flatten(env.reset(seed=seed)[0])
    for _ in range(MOST_STEPS):
        action = act(obs) if act else spec.random_actions((), rng, None)
        seen, reward, terminated, truncated, _ = env.step(spec.unflatten(action))
        rows.append((obs, action, reward, spec.flatten(seen), terminated, truncated))
        obs = spec.flatten(env.reset()[0] if terminated or truncated else seen)
    return dict(zip(STEP_COLUMNS, map(np.array, zip(*rows, strict=True)), strict=True)), spec


def label(build: partial[Env]) -> str:
    name = build.args[0] if build.func is task else f"Plant{list(build.args[0])}"
    return " ".join([name, *(f"{key}={x}" for key, x in build.keywords.items())])


if __name__ == "__main__":
    source = ["python experiments/history_lengths.py", commit(), hardware()]
    columns = ["environment", "expected", "seed", "steps", "found", "command", "commit", "hardware"]
    with (Path(__file__).parent / "results/history-lengths.csv").open("w") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(columns)
        for build, least, most in CASES:
            expected = f"{least} to {most}" if most else "0"
            for seed in range(3):
                with build() as env:
                    steps, spec = collect(env, seed)
                for count in (LEAST_STEPS, MOST_STEPS):
                    found = find_history({k: x[:count] for k, x in steps.items()}, spec).length
                    table.writerow([label(build), expected, seed, count, found, *source])
