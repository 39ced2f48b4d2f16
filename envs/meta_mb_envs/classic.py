"""The four classic control tasks of the MBBL benchmark, in batched NumPy."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from meta_mb_envs.task import Array, Task


class ClassicTask(Task):
    """A task whose state is a few numbers. Gymnasium's task of the same name draws it."""

    horizon = 200
    action_size = 1
    drawn_by: ClassVar[str]
    start_low: ClassVar[tuple[float, ...]]
    start_high: ClassVar[tuple[float, ...]]

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.state = np.zeros((size, len(self.start_low)))

    def reset(self, rng: np.random.Generator, rows: np.ndarray) -> None:
        self.state[rows] = rng.uniform(self.start_low, self.start_high, self.state[rows].shape)

    def observe(self, rows: np.ndarray) -> np.ndarray:
        return self.state[rows]

    def render(self, mode: str) -> np.ndarray | None:
        if self._renderer is None:
            self._renderer = gym.make(self.drawn_by, render_mode=mode).unwrapped
            self._renderer.reset()
        self._renderer.state = self.state[0]
        return self._renderer.render()

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None


class Pendulum(ClassicTask):
    """Bring a pendulum to rest *hanging down*, as MBBL does. `Pendulum-v1` is the swing-up."""

    dt = 0.05
    observation_size = 3
    drawn_by = "Pendulum-v1"
    start_low = (-np.pi, -1.0)
    start_high = (np.pi, 1.0)

    @classmethod
    def reward(cls, obs: Array, action: Array, next_obs: Array, xp: Any = np) -> Array:
        cos, sin, speed = obs[..., 0], obs[..., 1], obs[..., 2]
        squared_torque = 4 * cls.effort(action, xp)
        return -cos - 0.1 * xp.abs(sin) - 0.1 * xp.square(speed) - 0.001 * squared_torque

    def observe(self, rows: np.ndarray) -> np.ndarray:
        angle, speed = self.state[rows].T
        return np.stack([np.cos(angle), np.sin(angle), speed], axis=-1)

    def advance(self, actions: np.ndarray, rows: np.ndarray) -> None:
        angle, speed = self.state[rows].T
        torque = 2 * actions[:, 0]
        speed = speed + (15 * np.sin(angle) + 3 * torque) * self.dt
        self.state[rows] = np.stack([angle + speed * self.dt, np.clip(speed, -8, 8)], axis=-1)


class CartPole(ClassicTask):
    """Balance a pole near the centre. The action's sign chooses a push of 10 N either way."""

    dt = 0.02
    observation_size = 4
    drawn_by = "CartPole-v1"
    start_low = (-0.05,) * 4
    start_high = (0.05,) * 4

    @classmethod
    def reward(cls, obs: Array, action: Array, next_obs: Array, xp: Any = np) -> Array:
        return xp.cos(obs[..., 2]) - 0.01 * xp.square(obs[..., 0])

    def advance(self, actions: np.ndarray, rows: np.ndarray) -> None:
        gravity, pole_mass, total_mass, half_length = 9.8, 0.1, 1.1, 0.5
        _, speed, angle, spin = self.state[rows].T
        sin, cos = np.sin(angle), np.cos(angle)
        force = np.where(actions[:, 0] > 0, 10.0, -10.0)
        push = (force + pole_mass * half_length * spin**2 * sin) / total_mass
        inertia = half_length * (4 / 3 - pole_mass * cos**2 / total_mass)
        spin_rate = (gravity * sin - cos * push) / inertia
        speed_rate = push - pole_mass * half_length * spin_rate * cos / total_mass
        self.state[rows] += self.dt * np.stack([speed, speed_rate, spin, spin_rate], axis=-1)


class Acrobot(ClassicTask):
    """Raise the tip of a two-link arm. The action is rounded to a torque of -1, 0 or 1."""

    dt = 0.2
    observation_size = 6
    drawn_by = "Acrobot-v1"
    start_low = (-0.1,) * 4
    start_high = (0.1,) * 4

    @classmethod
    def reward(cls, obs: Array, action: Array, next_obs: Array, xp: Any = np) -> Array:
        cos1, sin1, cos2, sin2 = (obs[..., i] for i in range(4))
        return -cos1 - (cos1 * cos2 - sin1 * sin2)

    def observe(self, rows: np.ndarray) -> np.ndarray:
        q1, q2, v1, v2 = self.state[rows].T
        return np.stack([np.cos(q1), np.sin(q1), np.cos(q2), np.sin(q2), v1, v2], axis=-1)

    def advance(self, actions: np.ndarray, rows: np.ndarray) -> None:
        torque = np.digitize(actions[:, 0], [-0.33, 0.33]) - 1.0
        state = self.state[rows]
        k1 = self._rates(state, torque)
        k2 = self._rates(state + self.dt / 2 * k1, torque)
        k3 = self._rates(state + self.dt / 2 * k2, torque)
        k4 = self._rates(state + self.dt * k3, torque)
        state += self.dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        limit = np.array([np.inf, np.inf, 4 * np.pi, 9 * np.pi])
        self.state[rows] = np.clip(state, -limit, limit)

    @staticmethod
    def _rates(state: np.ndarray, torque: np.ndarray) -> np.ndarray:
        """Solve M(q)·q̈ = f for two links of unit mass, length and moment of inertia."""
        q1, q2, v1, v2 = state.T
        m11, m12, m22 = 3.5 + np.cos(q2), 1.25 + 0.5 * np.cos(q2), 1.25
        coupling, lower_weight = 0.5 * np.sin(q2), 4.9 * np.sin(q1 + q2)
        f1 = coupling * v2 * (v2 + 2 * v1) - 14.7 * np.sin(q1) - lower_weight
        f2 = torque - coupling * v1**2 - lower_weight
        det = m11 * m22 - m12**2
        return np.stack([v1, v2, (m22 * f1 - m12 * f2) / det, (m11 * f2 - m12 * f1) / det], -1)


class MountainCar(ClassicTask):
    """Rock a weak car up the right-hand hill, and stay there."""

    dt = 1 / 30
    observation_size = 2
    drawn_by = "MountainCarContinuous-v0"
    start_low = (-0.6, 0.0)
    start_high = (-0.4, 0.0)

    @classmethod
    def reward(cls, obs: Array, action: Array, next_obs: Array, xp: Any = np) -> Array:
        return obs[..., 0]

    def advance(self, actions: np.ndarray, rows: np.ndarray) -> None:
        position, speed = self.state[rows].T
        speed = speed + 0.0015 * actions[:, 0] - 0.0025 * np.cos(3 * position)
        speed = np.clip(speed, -0.07, 0.07)
        position = np.clip(position + speed, -1.2, 0.6)
        speed = np.where(position <= -1.2, np.maximum(speed, 0), speed)
        self.state[rows] = np.stack([position, speed], axis=-1)
