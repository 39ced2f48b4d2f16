"""The eight MuJoCo tasks of the MBBL benchmark. Rewards read the observation before the step."""

from typing import Any, ClassVar

import numpy as np

from meta_mb_envs.physics import MujocoTask
from meta_mb_envs.task import Array


class InvertedPendulum(MujocoTask):
    """Keep a pole on a cart upright."""

    model_file = "inverted_pendulum.xml"
    camera = (2.5, 10.0)
    horizon, dt = 100, 0.04
    observation_size, action_size, action_limit = 4, 1, 3.0
    position_noise = speed_noise = 0.01

    @classmethod
    def reward(cls, obs: Array, action: Array, next_obs: Array, xp: Any = np) -> Array:
        return -xp.square(obs[..., 1])


class Reacher(MujocoTask):
    """Bring the tip of a two-link arm to a goal."""

    model_file = "reacher.xml"
    camera = (0.9, 70.0)
    horizon, dt = 50, 0.02
    observation_size, action_size = 11, 2
    position_noise, speed_noise = 0.1, 0.005

    @classmethod
    def reward(cls, obs: Array, action: Array, next_obs: Array, xp: Any = np) -> Array:
        return -xp.sqrt(xp.sum(xp.square(obs[..., 8:11]), axis=-1)) - cls.effort(action, xp)

    def reset(self, rng: np.random.Generator, rows: np.ndarray) -> None:
        super().reset(rng, rows)
        self.qpos[rows, 2:] = rng.uniform(-0.2, 0.2, (len(rows), 2))
        self.qvel[rows, 2:] = 0

    def observe(self, rows: np.ndarray) -> np.ndarray:
        angles, goal = self.qpos[rows, :2], self.qpos[rows, 2:]
        headings, lengths = np.cumsum(angles, axis=1), np.array([0.1, 0.11])
        tip = np.stack([np.cos(headings) @ lengths, np.sin(headings) @ lengths], axis=1)
        level = np.zeros((len(rows), 1))  # the tip and the goal lie in one plane
        parts = [np.cos(angles), np.sin(angles), goal, self.qvel[rows, :2], tip - goal, level]
        return np.concatenate(parts, axis=1)


class Swimmer(MujocoTask):
    """Swim to the right. This is MBBL's "fixed" swimmer, whose speed is taken at its nose."""

    model_file = "swimmer.xml"
    camera = (7.0, 60.0)
    dt = 0.04
    observation_size, action_size, hidden_positions = 9, 2, 2
    position_noise = speed_noise = 0.1

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self._nose_speed = np.zeros(size)

    @classmethod
    def reward(cls, obs: Array, action: Array, next_obs: Array, xp: Any = np) -> Array:
        return obs[..., 8] - 1e-4 * cls.effort(action, xp)

    def reset(self, rng: np.random.Generator, rows: np.ndarray) -> None:
        super().reset(rng, rows)
        self._nose_speed[rows] = 0

    def observe(self, rows: np.ndarray) -> np.ndarray:
        return np.concatenate([super().observe(rows), self._nose_speed[rows, None]], axis=1)

    def advance(self, actions: np.ndarray, rows: np.ndarray) -> None:
        before = self._nose(rows)
        super().advance(actions, rows)
        self._nose_speed[rows] = (self._nose(rows) - before) / self.dt

    def _nose(self, rows: np.ndarray) -> np.ndarray:
        return self.qpos[rows, 0] + 1.5 * np.cos(self.qpos[rows, 2])


class HalfCheetah(MujocoTask):
    """Run to the right."""

    model_file = "half_cheetah.xml"
    dt = 0.05
    observation_size, action_size, hidden_positions = 17, 6, 1
    position_noise, speed_noise, normal_speed_noise = 0.1, 0.1, True

    @classmethod
    def reward(cls, obs: Array, action: Array, next_obs: Array, xp: Any = np) -> Array:
        return obs[..., 8] - 0.1 * cls.effort(action, xp)

    def info(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        # A mean `abs_pitch` near π tells of a cheetah that paddles on its back.
        return {"x_velocity": self.qvel[rows, 0], "abs_pitch": np.abs(self.qpos[rows, 2])}


class UprightRunner(MujocoTask):
    """Run to the right with the torso at a set height."""

    speed_index: ClassVar[int]
    height: ClassVar[float]

    @classmethod
    def reward(cls, obs: Array, action: Array, next_obs: Array, xp: Any = np) -> Array:
        stoop = xp.square(obs[..., 0] - cls.height)
        return obs[..., cls.speed_index] - 3 * stoop - 0.1 * cls.effort(action, xp) + 1


class Hopper(UprightRunner):
    """Hop on one leg."""

    model_file = "hopper.xml"
    dt = 0.008
    observation_size, action_size, hidden_positions = 11, 3, 1
    position_noise = speed_noise = 0.005
    speed_index, height = 5, 1.3


class Walker2d(UprightRunner):
    """Walk on two legs."""

    model_file = "walker2d.xml"
    dt = 0.008
    observation_size, action_size, hidden_positions = 17, 6, 1
    position_noise = speed_noise = 0.005
    speed_index, height = 8, 1.3


class Ant(UprightRunner):
    """Walk on four legs."""

    model_file = "ant.xml"
    dt = 0.05
    observation_size, action_size, hidden_positions = 27, 8, 2
    position_noise, speed_noise, normal_speed_noise = 0.1, 0.1, True
    speed_index, height = 13, 0.57


class SlimHumanoid(MujocoTask):
    """Walk a humanoid that observes only positions and speeds. A fall does not end the episode."""

    model_file = "humanoid.xml"
    dt = 0.015
    observation_size, action_size, action_limit, hidden_positions = 45, 17, 0.4, 2
    position_noise = speed_noise = 0.01

    @classmethod
    def reward(cls, obs: Array, action: Array, next_obs: Array, xp: Any = np) -> Array:
        standing = xp.astype((obs[..., 0] >= 1) & (obs[..., 0] <= 2), obs.dtype)
        return 0.25 / 0.015 * obs[..., 22] - 0.1 * cls.effort(action, xp) + 5 * standing
