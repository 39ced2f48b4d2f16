"""One small task, in the many forms in which users write environments."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit

from toy_envs import Repeat

STEPS = 12


class Tank(gym.Env):
    """Bring the level to 0 from ±1.2. Doing nothing scores −14.4, and the best policy −1.2."""

    observation_space = spaces.Box(-9, 9, (1,), np.float32)
    action_space = spaces.Box(-1, 1, (1,), np.float32)
    task = 0

    def sample_tasks(self, count, rng):
        return [0] * count

    def set_task(self, task):
        self.task = task

    def get_task(self):
        return self.task

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.time = (options or {}).get("level", self.np_random.choice([-1.2, 1.2])), 0
        self.on_the_way = [0.0]
        return self.shown(), self.info()

    def step(self, action):
        assert self.action_space.contains(action)
        self.level, self.time = self.level + 0.4 * self.flow(action), self.time + 1
        return self.shown(), -abs(self.level), False, False, self.info()

    def shown(self):
        return np.float32([self.level])

    def flow(self, action):
        return float(action[0])

    def info(self):
        return {"is_success": abs(self.level) < 0.3}


class EndsItself(Tank):
    def step(self, action):
        obs, reward, terminated, _, info = super().step(action)
        return obs, reward, terminated, self.time == STEPS, info


class ScalarReading(Tank):
    observation_space = spaces.Box(-9, 9, (), np.float32)

    def shown(self):
        return self.level


class DeclaredAsBytes(Tank):
    observation_space = spaces.Box(0, 255, (1,), np.uint8)

    def shown(self):
        return np.float32([0.5 + self.level / 20])


class Pascals(Tank):
    observation_space = spaces.Box(0, np.inf, (1,), np.float64)

    def shown(self):
        return np.array([1e5 + 300 * self.level])


class Delayed(Tank):
    def flow(self, action):
        self.on_the_way.append(float(action[0]))
        return self.on_the_way.pop(0)


class TwoPumps(Tank):
    action_space = spaces.MultiBinary(2)

    def flow(self, action):
        return int(action[0]) - int(action[1])


class TwoDials(Tank):
    action_space = spaces.MultiDiscrete([3, 2], start=[-1, 0])

    def flow(self, action):
        return action[0] * (1 + action[1]) / 2


class Clicks(Tank):
    action_space = spaces.Box(-5, 5, (1,), np.int32)

    def flow(self, action):
        return action[0] / 5


class ReversiblePump(Tank):
    action_space = spaces.Dict(fills=spaces.Discrete(2), speed=spaces.Box(0, 1, (1,), np.float32))

    def flow(self, action):
        return (2 * action["fills"] - 1) * float(action["speed"][0])


class Interlocked(Tank):
    """Of two ways to rest, one is forbidden in turn."""

    action_space = spaces.Discrete(4, start=1)

    def flow(self, action):
        assert self.info()["action_mask"][action - 1], "forbidden"
        return [0, 0, -1, 1][action - 1]

    def info(self):
        return super().info() | {"action_mask": np.arange(4) != self.time % 2}


class OwnHelper(Tank):
    def reward(self, gain, offset, power, floor):
        raise AssertionError("this is not the toolkit's to call")


class Settled(gym.Wrapper):
    """Pays all rewards at the truncation."""

    def reset(self, **options):
        self.sum = 0.0
        return self.env.reset(**options)

    def step(self, action):
        obs, reward, terminated, truncated, info = self.env.step(action)
        self.sum += reward
        return obs, self.sum if truncated else 0.0, terminated, truncated, info


_LIMITED = (Tank, ScalarReading, DeclaredAsBytes, Pascals, Delayed, OwnHelper)
_LIMITED += (TwoPumps, TwoDials, Clicks, ReversiblePump, Interlocked)
KINDS = {kind.__name__: lambda kind=kind: TimeLimit(kind(), STEPS) for kind in _LIMITED} | {
    "EndsItself": EndsItself,
    "Settled": lambda: Settled(TimeLimit(Tank(), STEPS)),
    "Repeated": lambda: Repeat(TimeLimit(Tank(), STEPS)),
}
