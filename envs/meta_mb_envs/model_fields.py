"""Scaling the fields of the MuJoCo model within an environment."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np

FIELDS = {
    "body_mass": "body",
    "body_inertia": "body",
    "dof_damping": "joint",
    "dof_armature": "joint",
    "dof_frictionloss": "joint",
    "jnt_stiffness": "joint",
    "geom_friction": "geom",
    "actuator_gear": "actuator",
}
"""What each field describes. The word after its `_` names it too."""

_BY_NAME = {name: x for x in FIELDS for name in (x, x.partition("_")[2])}
_COUNTS = {"body": "nbody", "joint": "njnt", "geom": "ngeom", "actuator": "nu"}
_FIRST = np.array([0])


def spellings(name: str) -> list[str]:
    """All names of the same thing, such as `mass.torso` and `body_mass.torso`."""
    field, dot, part = name.partition(".")
    return [x + dot + part for x in _BY_NAME if _BY_NAME[x] == _BY_NAME.get(field)] or [name]


class ModelFields:
    """Of one of Gymnasium's MuJoCo tasks, DeepMind Control's or ours. Factors never compound."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        self._core: Any = getattr(env.unwrapped, "simulator", env.unwrapped)
        self._stock: dict[str, np.ndarray] = {}

    @property
    def exist(self) -> bool:
        return isinstance(self._model, mujoco.MjModel)

    def knows(self, name: str) -> bool:
        """Whether the name is meant for a field, as in `mass` or `body_mass.torso`."""
        return self.exist and name.partition(".")[0] in _BY_NAME

    def parts(self, field: str) -> list[str]:
        """The names of what a field describes. One that has none goes by its number."""
        if not self.exist or field not in _BY_NAME:
            raise ValueError(f"one_of is for a MuJoCo model's {', '.join(FIELDS)}, not for {field}")
        kind, model = FIELDS[_BY_NAME[field]], self._model
        return [
            getattr(model, kind)(i).name or str(i) for i in range(getattr(model, _COUNTS[kind]))
        ]

    def is_zero(self, name: str) -> bool:
        """Whether no factor could change it."""
        field, rows = self._entries(name)
        return not np.any(self._stock.get(field, self._values(field))[rows])

    def rougher_geom(self, name: str, factor: float) -> str | None:
        """One whose friction would count in place of the named geom's, where the two touch."""
        field, row = self._entries(name)
        if field != "geom_friction" or isinstance(row, slice):
            return None
        model, sliding = self._model, self._values(field)[:, 0]
        kinds, affinities = model.geom_contype, model.geom_conaffinity
        touches = (kinds & affinities[row] | kinds[row] & affinities) > 0
        touches &= model.geom_bodyid != model.geom_bodyid[row]
        touches &= model.geom_priority == model.geom_priority[row]
        rougher = np.flatnonzero(touches & (sliding > factor * sliding[row]))
        return self.parts(field)[rougher[0]] if len(rougher) else None

    def check(self, factors: Mapping[str, Any]) -> None:
        for name, factor in factors.items():
            is_mass = self._entries(name)[0].startswith("body_")
            if not isinstance(factor, Real):
                raise ValueError(f"{name} takes numbers, without quotes, not {factor!r}")
            if not 0 <= float(factor) < np.inf or (is_mass and not factor):
                least = "above 0" if is_mass else "of 0 or more"
                raise ValueError(f"{name} takes factors {least}, not {factor!r}")

    def scale(self, factors: Mapping[str, float]) -> None:
        """In place of the last factors. The simulation goes on from its present state."""
        if not (factors or self._stock):
            return
        for field, values in self._stock.items():
            self._values(field)[:] = values
        self._stock = {}
        for name, factor in factors.items():
            field, rows = self._entries(name)
            self._stock.setdefault(field, self._values(field).copy())
            self._values(field)[rows] *= factor
        if batch := getattr(self._core, "batch", None):
            state = batch.state.copy()
            batch.set_const(_FIRST)
            batch.state[:] = state
        else:  # this overwrites the data that it is given
            mujoco.mj_setConst(self._model, mujoco.MjData(self._model))

    @property
    def _model(self) -> Any:
        model = getattr(getattr(self._core, "physics", self._core), "model", None)
        return getattr(model, "ptr", model)

    def _values(self, field: str) -> np.ndarray:
        batch = getattr(self._core, "batch", None)
        return batch.expand(field)[0] if batch else getattr(self._model, field)

    def _entries(self, name: str) -> tuple[str, Any]:
        """The field, and the index of the named rows."""
        given, _, part = name.partition(".")
        field, rows = _BY_NAME[given], slice(None)
        if part:
            if part not in (parts := self.parts(given)) and part not in map(str, range(len(parts))):
                kind = FIELDS[field]
                raise ValueError(f"there is no {kind} {part}; choose from {', '.join(parts)}")
            number = parts.index(part) if part in parts else int(part)
            return field, self._model.dof_jntid == number if field.startswith("dof_") else number
        return field, rows
