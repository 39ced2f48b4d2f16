"""The robots of the locomotion families: what each observes, pays, and counts as a fall."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from meta_mb_envs import robots
from meta_mb_envs.family import Family
from meta_mb_envs.physics import MujocoTask


class Body(Family, MujocoTask):
    """Earns its family's `progress` and a bonus for being alive, and pays a control cost."""

    horizon = 200
    alive_bonus: ClassVar[float] = 1.0
    ctrl_cost_weight: ClassVar[float]

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.velocity = np.zeros((size, 2))  # on the ground, as a mean over the last step

    @abstractmethod
    def progress(self, rows: np.ndarray) -> np.ndarray:
        """The part of the reward that the family defines."""

    def place(self, rows: np.ndarray) -> np.ndarray:
        """Where on the ground the robot is. A planar one stays on the x axis."""
        return self.qpos[rows, :2] * [1, 0]

    def contact_cost(self, rows: np.ndarray) -> np.ndarray | float:
        return 0.0

    def healthy(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows), bool)

    def advance(self, actions: np.ndarray, rows: np.ndarray) -> None:
        before = self.place(rows)
        super().advance(actions, rows)
        self.velocity[rows] = (self.place(rows) - before) / self.dt

    def outcome(
        self, obs: np.ndarray, actions: np.ndarray, next_obs: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        costs = self.ctrl_cost_weight * self.effort(actions, np) + self.contact_cost(rows)
        return self.progress(rows) + self.alive_bonus - costs, ~self.healthy(rows)


class Cheetah(Body, robots.HalfCheetah):
    alive_bonus, ctrl_cost_weight = 0.0, 0.05


class Planar(Body):
    """A planar robot that can fall. It observes speeds clipped to ±10."""

    dt, ctrl_cost_weight = 0.016, 1e-3

    def observe(self, rows: np.ndarray) -> np.ndarray:
        return np.concatenate([self.qpos[rows, 1:], np.clip(self.qvel[rows], -10, 10)], axis=1)


class Walker(Planar, robots.Walker2d):
    def healthy(self, rows: np.ndarray) -> np.ndarray:
        height, pitch = self.qpos[rows, 1:3].T
        return (height > 0.8) & (height < 2) & (np.abs(pitch) < 1)


class Hopper(Planar, robots.Hopper):
    def healthy(self, rows: np.ndarray) -> np.ndarray:
        height, pitch = self.qpos[rows, 1:3].T
        in_range = np.abs(np.hstack([self.qpos[rows, 2:], self.qvel[rows]])).max(axis=1) < 100
        return (height > 0.7) & (np.abs(pitch) < 0.2) & in_range


class ContactSensing(Body):
    """A robot that observes the external contact forces on its bodies."""

    senses_contact = True
    outputs: ClassVar[tuple[str, ...]] = ("cfrc_ext",)  # the fields of MuJoCo's that it reads

    def __init__(self, size: int) -> None:
        super().__init__(size)
        # Our own arrays, since a copy of the task could neither compute nor write the batch's.
        self.sensed = {name: np.array(self.batch.bind(name)) for name in self.outputs}

    def connect(self) -> None:
        super().connect()
        for name in self.outputs:  # only bound fields are filled in
            self.batch.bind(name)

    @property
    def forces(self) -> np.ndarray:
        return self.sensed["cfrc_ext"].reshape(self.size, -1)

    def reset(self, rng: np.random.Generator, rows: np.ndarray) -> None:
        super().reset(rng, rows)
        self.batch.forward(rows)
        self._sense(rows)

    def simulate(self, rows: np.ndarray) -> None:
        super().simulate(rows)
        self._sense(rows)

    def _sense(self, rows: np.ndarray) -> None:
        for name, values in self.sensed.items():
            values[rows] = self.batch.bind(name)[rows]


class Ant(ContactSensing, robots.Ant):
    observation_size, ctrl_cost_weight = 111, 0.5

    def observe(self, rows: np.ndarray) -> np.ndarray:
        return np.concatenate([super().observe(rows), np.clip(self.forces[rows], -1, 1)], axis=1)

    def place(self, rows: np.ndarray) -> np.ndarray:
        return self.qpos[rows, :2]

    def contact_cost(self, rows: np.ndarray) -> np.ndarray:
        return 5e-4 * np.square(np.clip(self.forces[rows], -1, 1)).sum(axis=1)

    def healthy(self, rows: np.ndarray) -> np.ndarray:
        return (self.qpos[rows, 2] >= 0) & (self.qpos[rows, 2] <= 1)


class Humanoid(ContactSensing, robots.SlimHumanoid):
    observation_size, alive_bonus, ctrl_cost_weight = 376, 5.0, 0.1
    outputs = ("cinert", "cvel", "qfrc_actuator", "cfrc_ext", "subtree_com")

    def observe(self, rows: np.ndarray) -> np.ndarray:
        senses = (self.sensed[name].reshape(self.size, -1)[rows] for name in self.outputs[:-1])
        return np.concatenate([super().observe(rows), *senses], axis=1)

    def place(self, rows: np.ndarray) -> np.ndarray:
        return self.sensed["subtree_com"][rows, 1, :2]

    def contact_cost(self, rows: np.ndarray) -> np.ndarray:
        return np.minimum(5e-7 * np.square(self.forces[rows]).sum(axis=1), 10)

    def healthy(self, rows: np.ndarray) -> np.ndarray:
        return (self.qpos[rows, 2] >= 1) & (self.qpos[rows, 2] <= 2)
