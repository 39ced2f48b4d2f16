"""Stored steps of toy plants, and controllers for them."""

import functools
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box

from meta_mb.core.trajectories import STEP_COLUMNS

_FOLDER = tempfile.TemporaryDirectory()
A, B = np.array([[0.95, 0.2], [-0.1, 0.8]]), np.array([[0.1], [0.5]])


class Linear(gym.Env):
    """x′ = A·x + B·u, with noise. It is paid for a first entry near 1.5."""

    observation_space = Box(-np.inf, np.inf, (2,), np.float64)
    action_space = Box(-1, 1, (1,), np.float32)
    NOISE = 0.01

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform([-1, -0.5], [0.5, 0.5])
        return self.x, {}

    def step(self, action):
        self.x = A @ self.x + B @ action + self.NOISE * self.np_random.standard_normal(2)
        return self.x, -((self.x[0] - 1.5) ** 2), False, False, {}


gym.register("Linear-v0", Linear, max_episode_steps=25)


def below_one(obs, action, next_obs, xp):
    return next_obs[..., 0] - 1


def timid(obs):
    """For `Slider`: it pushes the right way, far too gently."""
    return [3.5 - 0.3 * obs[0]]


def logged(env_id, controller, episodes, seed=0):
    env, rng, steps = gym.make(env_id, disable_env_checker=True), np.random.default_rng(seed), []
    low, high = env.action_space.low, env.action_space.high
    for episode in range(episodes):
        obs, is_over = env.reset(seed=1000 * seed + episode)[0].copy(), False
        while not is_over:
            action = np.float32(np.clip(controller(obs, rng), low, high))
            after, reward, terminated, truncated, _ = env.step(action)
            steps.append((obs, action, reward, after.copy(), terminated, truncated))
            obs, is_over = after.copy(), terminated or truncated
    return dict(zip(STEP_COLUMNS, map(np.array, zip(*steps, strict=True)), strict=True))


@functools.cache
def slider_log(gain):
    """An episode file of a noisy P controller. A gain of 1 scores about −14, and 5 about −8."""
    steps = logged("toy_envs:Slider-v0", lambda x, rng: 3.5 - gain * x[:1] + rng.normal(0, 0.8), 40)
    np.savez(path := Path(_FOLDER.name, f"slider-{gain}.npz"), **steps)
    return str(path)
