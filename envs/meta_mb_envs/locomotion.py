"""The locomotion families of Rothfuss et al. (2019): a kind of task, given to a body."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from meta_mb_envs.bodies import Ant, Body, Cheetah, Hopper, Humanoid, Walker
from meta_mb_envs.family import GoalFamily, as_numbers, balanced


class RandDirec(GoalFamily, Body):
    """The task is 1 for forwards or −1 for backwards."""

    def sample_tasks(self, count: int, rng: np.random.Generator) -> list[Any]:
        return balanced([1.0, -1.0], count, rng)

    def progress(self, rows: np.ndarray) -> np.ndarray:
        return self.goals[rows] * self.velocity[rows, 0]


class RandVel(GoalFamily, Body):
    """The task is the speed to keep."""

    top_speed: ClassVar[float]

    def sample_tasks(self, count: int, rng: np.random.Generator) -> list[Any]:
        return rng.uniform(0, self.top_speed, count).tolist()

    def progress(self, rows: np.ndarray) -> np.ndarray:
        return -np.abs(self.velocity[rows, 0] - self.goals[rows])


class RandParams(Body):
    """The task gives factors on the stock model's fields: one for each entry, or one for all."""

    timestep = 0.004
    _BASES: ClassVar = {
        "body_mass": 1.5,
        "body_inertia": 1.5,
        "geom_friction": 1.5,
        "dof_damping": 1.3,
    }

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for row, task in enumerate(self.tasks):
            self.apply(task or {}, np.array([row]))

    def sample_tasks(self, count: int, rng: np.random.Generator) -> list[Any]:
        def factors(name: str) -> list[Any]:
            powers = rng.uniform(-3, 3, getattr(self.model, name).shape)
            return (self._BASES[name] ** powers).tolist()

        return [{name: factors(name) for name in self._BASES} for _ in range(count)]

    def apply(self, task: Any, rows: np.ndarray) -> None:
        if not isinstance(task, Mapping) or task.keys() - self._BASES.keys():
            raise ValueError(
                f"a task maps some of {', '.join(self._BASES)} to factors, not {task!r}"
            )
        fields = {}
        for name in self._BASES:
            stock, factors = getattr(self.model, name), as_numbers(task.get(name, 1))
            if factors is None or factors.shape not in ((), stock.shape) or (factors <= 0).any():
                raise ValueError(f"{name} takes one factor above 0, or {stock.shape} of them")
            fields[name] = stock * factors
        for name, values in fields.items():
            self.batch.expand(name)[rows] = values
        self.batch.set_const(rows)

    def progress(self, rows: np.ndarray) -> np.ndarray:
        return self.velocity[rows, 0]


class HalfCheetahRandDirec(RandDirec, Cheetah):
    horizon = 100


class HalfCheetahRandVel(RandVel, Cheetah):
    top_speed = 3.0


class AntRandDirec(RandDirec, Ant):
    pass


class AntRandDirec2D(GoalFamily, Ant):
    """The task is a unit vector to run along."""

    horizon, goal_shape = 100, (2,)

    def sample_tasks(self, count: int, rng: np.random.Generator) -> list[Any]:
        return _directions(count, rng).tolist()

    def progress(self, rows: np.ndarray) -> np.ndarray:
        return np.sum(self.goals[rows] * self.velocity[rows], axis=1)


class AntRandGoal(GoalFamily, Ant):
    """The task is a point within 3 m to go to. The ant sees where it is, and never falls."""

    observation_size, hidden_positions, goal_shape = 113, 0, (2,)
    alive_bonus, ctrl_cost_weight = 0.0, 0.1

    def sample_tasks(self, count: int, rng: np.random.Generator) -> list[Any]:
        return (_directions(count, rng) * 3 * np.sqrt(rng.random((count, 1)))).tolist()

    def progress(self, rows: np.ndarray) -> np.ndarray:
        return -np.abs(self.place(rows) - self.goals[rows]).sum(axis=1)

    def healthy(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows), bool)


class Walker2dRandDirec(RandDirec, Walker):
    pass


class Walker2dRandVel(RandVel, Walker):
    top_speed, alive_bonus = 10.0, 15.0


class HumanoidRandDirec(RandDirec, Humanoid):
    def progress(self, rows: np.ndarray) -> np.ndarray:
        return 1.25 * super().progress(rows)


class HopperRandParams(RandParams, Hopper):
    pass


class Walker2dRandParams(RandParams, Walker):
    pass


def _directions(count: int, rng: np.random.Generator) -> np.ndarray:
    angles = rng.uniform(0, 2 * np.pi, count)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)
