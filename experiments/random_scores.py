"""Random policies on the twelve MBBL tasks, beside the published column. Prints a CSV table."""

import gymnasium as gym
import numpy as np

import meta_mb_envs  # noqa: F401

EPISODES = 100
PUBLISHED = {  # Wang et al. 2019, "Benchmarking Model-Based Reinforcement Learning"
    "Pendulum": -202.6,
    "InvertedPendulum": -205.1,
    "Acrobot": -374.5,
    "CartPole": 38.4,
    "MountainCar": -105.1,
    "Reacher": -45.7,
    "Swimmer": -9.5,
    "HalfCheetah": -288.3,
    "Hopper": -2572.7,
    "Walker2d": -2456.9,
    "Ant": 473.8,
    "SlimHumanoid": -1172.9,
}


def random_returns(name: str, as_mbbl: bool = False) -> np.ndarray:
    """Returns under uniform actions.

    MBBL's agent draws from ±1 whatever the bounds, and pays for the action before it is clipped.
    That differs from a uniform policy only on SlimHumanoid, whose bounds are ±0.4.
    """
    envs, rng = gym.make_vec(f"MetaMB/{name}-v0", EPISODES), np.random.default_rng(0)
    envs.reset(seed=1)
    bound = envs.single_action_space.high  # type: ignore[attr-defined]
    returns, truncated = np.zeros(EPISODES), np.zeros(EPISODES, bool)
    while not truncated.all():
        actions = (1 if as_mbbl else bound) * rng.uniform(-1, 1, (EPISODES, len(bound)))
        _, rewards, _, truncated, _ = envs.step(actions)
        returns += rewards - 0.1 * np.sum(actions**2 - np.clip(actions, -bound, bound) ** 2, axis=1)
    return returns


if __name__ == "__main__":
    print("task,actions,mean,standard_error,published,agrees")
    for name, as_mbbl in [*((name, False) for name in PUBLISHED), ("SlimHumanoid", True)]:
        returns, published = random_returns(name, as_mbbl), PUBLISHED[name]
        mean, error = returns.mean(), returns.std(ddof=1) / np.sqrt(EPISODES)
        agrees = abs(mean - published) <= max(0.1 * abs(published), 3 * error)
        actions = "as MBBL's agent" if as_mbbl else "uniform"
        print(f"{name},{actions},{mean:.1f},{error:.1f},{published},{agrees}", flush=True)
