"""Writing real steps down as `Trajectories`."""

import numpy as np

from meta_mb.core import Trajectories
from meta_mb.core.arrays import assigned, lengthened
from meta_mb.core.trajectories import BatchStep


class RolloutBuffer:
    """Arrays of `[task, row, time, ...]` that are allocated as their names first appear.

    Attributes:
        numbers: By which `write` knows each row.
        cut: The rows in which the environment has failed.
    """

    def __init__(self, tasks: int, rows: int, steps: int) -> None:
        self.numbers = np.arange(tasks * rows).reshape(tasks, rows)
        self._steps, self.cut = steps, np.zeros((tasks, rows), bool)
        self._arrays: dict[str, np.ndarray] = {}

    def write(
        self,
        rows: np.ndarray | slice,
        time: int,
        obs: np.ndarray,
        actions: np.ndarray,
        step: BatchStep,
        extras: dict[str, np.ndarray],
    ) -> None:
        """One step of some rows. The arrays grow if an episode is longer than was expected."""
        if time == self._steps:
            self._steps *= 2
            for name, x in self._arrays.items():
                self._arrays[name] = lengthened(x, self._steps, _padding(name))
        values = {
            "observations": obs,
            "actions": actions,
            "rewards": step.rewards,
            "next_observations": step.observations,
            "terminated": step.terminated,
            "truncated": step.truncated,
            "valid": step.terminated | True if step.failed is None else ~step.failed,
            **extras,
            **{f"info.{name}": x for name, x in step.info.items()},
        }
        for name, x in values.items():
            if name not in self._arrays:
                shape = (self.numbers.size, self._steps, *x.shape[1:])
                is_info = name.startswith("info.")
                self._arrays[name] = np.full(shape, np.nan) if is_info else np.zeros(shape, x.dtype)
            self._arrays[name] = assigned(self._arrays[name], (rows, time), x)
        if step.failed is not None:
            self.cut.flat[failed := self.numbers.ravel()[rows][step.failed]] = True
            if time:  # the step before a failure ends its episode
                last = failed, time - 1
                self._arrays["truncated"][last] |= ~self._arrays["terminated"][last]

    def erase(self, numbers: np.ndarray) -> None:
        """Make some rows padding again."""
        self.cut.flat[numbers] = False
        for name, x in self._arrays.items():
            x[numbers] = _padding(name)

    def trajectories(self) -> Trajectories:
        arrays = {
            name: x.reshape(*self.numbers.shape, *x.shape[1:]) for name, x in self._arrays.items()
        }
        for x in arrays.values():
            x.flags.writeable = False
        fields = {name: arrays.pop(name) for name in Trajectories._fields if name != "extras"}
        return Trajectories(**fields, extras=arrays)


def _padding(name: str) -> float:
    return np.nan if name.startswith("info.") else 0
