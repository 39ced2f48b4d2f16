"""Returns that need no training, against which other scores are read. Prints a CSV table."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym

import meta_mb_envs  # noqa: F401

EPISODES = 100
POLICIES: dict[tuple[str, str], Callable[[Any], Any]] = {
    ("Pendulum-v1", "uniform"): lambda env: env.action_space.sample(),
    ("MetaMB/PixelPoint-v0", "zero"): lambda env: 0 * env.action_space.low,
    ("MetaMB/PixelPoint-v0", "scripted"): lambda env: env.unwrapped.best_action(),
}


def mean_return(env_id: str, act: Callable[[Any], Any]) -> float:
    total = 0.0
    with gym.make(env_id) as env:
        env.action_space.seed(0)
        for seed in range(EPISODES):
            env.reset(seed=seed)
            ends = [False]
            while not any(ends):
                _, reward, *ends, _ = env.step(act(env))
                total += float(reward)
    return total / EPISODES


if __name__ == "__main__":
    print("task,actions,mean")
    for (env_id, name), act in POLICIES.items():
        print(f"{env_id},{name},{mean_return(env_id, act):.1f}")
