"""Small environments, written as a user would write them."""

import os
from typing import ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete


class Slider(gym.Env):
    """Push a point to 0 from between 1 and 2. Standing still scores −30, the best about −6.4."""

    metadata: ClassVar = {"render_modes": ["rgb_array"], "render_fps": 10}
    observation_space = Box(-np.inf, np.inf, (2,), np.float32)
    action_space = Box(2, 5, (1,), np.float32)

    def __init__(self, fault=None, render_mode=None):
        self.fault, self.render_mode, self.steps = fault, render_mode, 0

    def reward(self, obs, action, next_obs, xp):
        return -xp.abs(next_obs[..., 0])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.obs = np.array([self.np_random.uniform(1, 2), 7], np.float32)  # the 7 never changes
        return self.obs, {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps += 1
        self.obs[0] += 0.1 * (action[0] - 3.5)  # in place: the array is handed out again
        reward = -abs(float(self.obs[0]))
        if self.fault == "nan" and self.steps > 30:
            reward = np.nan
        if self.fault == "crash" and self.steps > 30:
            raise ConnectionError("the motor is unplugged")
        if self.fault == "exit":
            os._exit(9)
        return self.obs, reward, False, False, {"position": self.obs[0], "note": "text"}

    def render(self):
        frame = np.zeros((32, 64, 3), np.uint8)
        frame[:, int(np.clip(32 + 15 * self.obs[0], 0, 63))] = 255
        return frame


class Counter(gym.Env):
    """Counts from a random start and terminates at 10."""

    observation_space = Box(0, 100, (1,), np.float64)
    action_space = Box(-1, 1, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.obs = np.array([float(self.np_random.integers(9))])
        return self.obs, {}

    def step(self, action):
        self.obs += 1
        return self.obs, float(self.obs[0]), bool(self.obs[0] == 10), False, {}


class Doors(gym.Env):
    """A family with discrete actions: the task names the door that pays. Guessing scores 1 of 3."""

    metadata: ClassVar = {"render_modes": ["rgb_array"], "render_fps": 10}
    observation_space = Box(0, 3, (1,), np.float32)
    action_space = Discrete(3, start=1)

    def __init__(self, redraws=False, render_mode=None):
        self.task, self.redraws, self.render_mode = {"door": 1}, redraws, render_mode

    def sample_tasks(self, count, rng):
        return [{"door": door} for door in np.resize(rng.permutation(3) + 1, count)]

    def set_task(self, task):
        if task["door"] not in (1, 2, 3):
            raise ValueError("there are three doors")
        self.task = task

    def get_task(self):
        return self.task

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if self.redraws:
            [self.task] = self.sample_tasks(1, self.np_random)
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps += 1
        return (
            np.float32([self.steps]),
            float(action == self.task["door"]),
            self.steps == 3,
            False,
            {},
        )

    def render(self):
        return np.full((40, 200, 3), 60 * self.steps, np.uint8)


class OneDoor(Doors):
    """The same door always pays, so a policy that does not adapt can score 3."""

    def sample_tasks(self, count, rng):
        return [{"door": 1}] * count


class Recall(gym.Env):
    """Shows a bit, and two steps later pays 1 for naming it. Without memory, that scores 0.5."""

    observation_space = Discrete(3)
    action_space = Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bit, self.steps = self.np_random.integers(2), 0
        return self.bit, {}

    def step(self, action):
        self.steps += 1
        return 2, float(self.steps == 3 and action == self.bit), self.steps == 3, False, {}


class Conveyor(gym.Env):
    """Bring a level to 0, by actions that arrive two steps late. The best policy scores −2.5."""

    observation_space = Box(-np.inf, np.inf, (1,), np.float32)
    action_space = Box(-1, 1, (1,), np.float32)
    steps = 0  # of all copies

    def reward(self, obs, action, next_obs, xp):
        return -xp.abs(next_obs[..., -1])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level = self.np_random.choice([-1, 1]) * self.np_random.uniform(0.6, 1.4)
        self.belt = [0, 0]
        return np.float32([self.level]), {}

    def step(self, action):
        Conveyor.steps += 1
        self.belt.append(float(action[0]))
        self.level += 0.5 * self.belt.pop(0)
        return np.float32([self.level]), -abs(self.level), False, False, {}


class Targets(gym.Env):
    """A family: go to −1 or to 1, which only the reward shows. Not knowing which scores −10."""

    observation_space = Box(-np.inf, np.inf, (1,), np.float32)
    action_space = Box(-1, 1, (1,), np.float32)
    target = 1.0

    def __init__(self, speed=0.5):
        self.speed = speed

    def sample_tasks(self, count, rng):
        return rng.choice([-1.0, 1.0], count).tolist()

    def set_task(self, task):
        self.target = float(task)

    def get_task(self):
        return self.target

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(0.2, 0.5) * self.np_random.choice([-1, 1])
        return np.float32([self.place]), {}

    def step(self, action):
        self.place = float(np.clip(self.place + self.speed * action[0], -1.5, 1.5))
        return np.float32([self.place]), -abs(self.place - self.target), False, False, {}


class Lamps(gym.Env):
    """The left or the right half of an image is lit, and the action must say which, twice.

    Guessing scores 1 of 2. With `beside`, the image is in a Dict, with a sign that turns it round.
    """

    def __init__(self, shape=(2, 36, 36), dtype="uint8", discrete=True, beside=False):
        self.top, self.beside = 255 if dtype == "uint8" else 1, beside
        self.image = Box(0, self.top, tuple(shape), np.dtype(dtype))
        both = gym.spaces.Dict(camera=self.image, sign=Box(-1, 1, (1,), np.float32))
        self.observation_space = both if beside else self.image
        self.action_space = Discrete(2) if discrete else Box(-1, 1, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._see(), {}

    def step(self, action):
        is_right = np.ravel(action)[0] > 0
        reward = float(is_right == (self.side == (self.sign > 0)))
        return self._see(), reward, False, False, {}

    def _see(self):
        self.side, self.sign = (
            self.np_random.integers(2),
            self.np_random.choice([-1, 1]) if self.beside else 1,
        )
        image = np.zeros(self.image.shape, self.image.dtype)
        np.array_split(image, 2, int(np.argmax(image.shape)))[self.side][:] = self.top
        return {"camera": image, "sign": np.float32([self.sign])} if self.beside else image


class Repeat(gym.Wrapper):
    def step(self, action):
        total = 0.0
        for _ in range(4):
            obs, reward, terminated, truncated, info = self.env.step(action)
            total += reward
            if terminated or truncated:
                break
        return obs, total, terminated, truncated, info


gym.register("Recall-v0", Recall, max_episode_steps=3)
gym.register("Doors-v0", Doors, max_episode_steps=3)
gym.register("OneDoor-v0", OneDoor, max_episode_steps=3)
gym.register("Targets-v0", Targets, max_episode_steps=10)
gym.register("Lamps-v0", Lamps, max_episode_steps=2)
gym.register("Slider-v0", Slider, max_episode_steps=20)
gym.register("Endless-v0", Slider)
gym.register("Counter-v0", Counter, max_episode_steps=6)
gym.register("Conveyor-v0", Conveyor, max_episode_steps=20)
