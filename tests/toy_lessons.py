"""Small environments with teachers, and an expert's episodes."""

import functools
import tempfile
from pathlib import Path
from typing import ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete

from toy_envs import Slider


class Corridor(gym.Env):
    """Walk `level` cells towards a sign, in just that many steps. Guessing seldom does it."""

    metadata: ClassVar = {"render_modes": ["rgb_array"], "render_fps": 10}
    observation_space = Box(-5, 5, (2,), np.float32)
    action_space = Discrete(3, start=-1)
    default_levels = ("1", "2", "3")

    def __init__(self, level="3", render_mode=None):
        self.length, self.render_mode = int(level), render_mode

    def make_teacher(self):
        return Guide(self)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign, self.place, self.steps = self.np_random.choice([-1, 1]), 0, 0
        return np.float32([self.sign, self.place]), {}

    def step(self, action):
        self.place, self.steps = self.place + action, self.steps + 1
        reward = float(self.place * self.sign == self.length)
        return np.float32([self.sign, self.place]), reward, self.steps == self.length, False, {}

    def render(self):
        return np.full((32, 32, 3), 100 + 20 * self.place, np.uint8)


class Guide:
    subgoal_size = 1

    def __init__(self, env):
        self.env = env.unwrapped

    def reset(self):
        pass

    def advise(self, obs, last_action):
        return self.env.sign

    def subgoal(self):
        return [self.env.sign * self.env.length - self.env.place]


class Quitter(Guide):
    """Fails after the first step of each episode to the left."""

    def advise(self, obs, last_action):
        if last_action is not None and self.env.sign < 0:
            raise LookupError("lost")
        return self.env.sign


class Babbler(Guide):
    """Makes sense on the first level alone."""

    def advise(self, obs, last_action):
        return self.env.sign if self.env.length == 1 else 0.5


class Pusher(Guide):
    """The best action for a Slider."""

    def advise(self, obs, last_action):
        return np.clip(3.5 - 10 * obs[:1], 2, 5)


class Scrambled(Slider):
    def step(self, action):
        obs, _, *rest = super().step(action)
        return obs, 100 * np.sin(1000 * float(obs[0])), *rest


gym.register("Corridor-v0", Corridor, max_episode_steps=5)
gym.register("ShortCorridor-v0", Corridor, max_episode_steps=2, kwargs={"level": 2})
gym.register("Scrambled-v0", Scrambled, max_episode_steps=20)


def expert_steps(episodes=5):
    """Of a Slider, as an episode file holds them."""
    env, rows = Slider(), []
    for seed in range(episodes):
        obs = env.reset(seed=seed)[0].copy()
        for step in range(20):
            action = Pusher(env).advise(obs, None)
            after, reward, *_ = env.step(action)
            rows.append((obs, action, reward, obs := after.copy(), False, step == 19))
    names = "observations", "actions", "rewards", "next_observations", "terminated", "truncated"
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))


@functools.cache
def _folder():
    return tempfile.TemporaryDirectory()


@functools.cache
def demos_file():
    np.savez(path := Path(_folder().name, "demos.npz"), **expert_steps())
    return str(path)
