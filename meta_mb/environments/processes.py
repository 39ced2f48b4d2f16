"""Copies of a slow environment, shared out between processes."""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from meta_mb.core.children import Child
from meta_mb.core.trajectories import BatchStep
from meta_mb.environments.batches import SeededBatch
from meta_mb.environments.gym_batch import GymBatch
from meta_mb.environments.reconnecting import Env


class ProcessBatch(SeededBatch):
    """Row r is stepped by process r mod `processes`; process 0 is this one.

    Seeds are drawn here, so the results are those of a single process.

    Args:
        build: Makes a copy in another process.
    """

    def __init__(self, local: GymBatch, processes: int, build: Callable[[], Env]) -> None:
        self.size, self._local, self._processes, self._build = local.size, local, processes, build
        self._children: list[Child] = []

    def grow(self, size: int) -> None:
        local = self._local
        spec = dataclasses.replace(local.spec, reward=None, terminated=None)
        while len(self._children) + 1 < min(size, self._processes):
            recipe, patience = (GymBatch, self._build, spec, local.robot), local.robot.close_timeout
            self._children.append(Child("an environment process", *recipe, patience=patience))
        self._call("grow", np.arange(size), lambda own, rows: (len(rows),))
        self.size = size

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            stack.callback(self._local.close)
            while self._children:
                stack.callback(self._children.pop().close)

    def reset_seeded(
        self, seeds: Sequence[int], rows: np.ndarray, tasks: Sequence[Any] | None
    ) -> np.ndarray:
        def arguments(own: np.ndarray, rows: np.ndarray) -> tuple[Any, ...]:
            return [seeds[i] for i in own], rows, tasks and [tasks[i] for i in own]

        parts, order = self._call("reset_seeded", rows, arguments)
        return np.concatenate(parts)[order]

    def forbidden(self, rows: np.ndarray) -> np.ndarray | None:
        if not self._local.masks:
            return None
        parts, order = self._call("masked_rows", rows, lambda own, rows: (rows,))
        return np.concatenate(parts)[order]

    def _step(self, actions: np.ndarray, rows: np.ndarray) -> BatchStep:
        parts, order = self._call("step", rows, lambda own, rows: (actions[own], rows))
        *columns, infos, failures = zip(*parts, strict=True)
        info = {
            name: [part.info.get(name, np.full(len(part.rewards), np.nan)) for part in parts]
            for name in dict.fromkeys(name for each in infos for name in each)
        }
        obs, rewards, terminated, truncated = (np.concatenate(x)[order] for x in columns)
        joined = {name: np.concatenate(x)[order] for name, x in info.items()}
        failed = np.concatenate(
            [
                np.zeros(len(x), bool) if f is None else f
                for x, f in zip(columns[1], failures, strict=True)
            ]
        )[order]
        return BatchStep(
            obs, rewards, terminated, truncated, joined, failed if failed.any() else None
        )

    def _call(
        self, method: str, rows: np.ndarray, arguments: Callable[[np.ndarray, np.ndarray], Any]
    ) -> tuple[list[Any], np.ndarray]:
        """Call a method of each batch that has some of the rows, all at once.

        `arguments` gets the positions of a batch's rows in `rows`, and their numbers in that
        batch. Returns the results, and the order that puts their rows back as in `rows`.
        """
        numbers, owners = np.divmod(rows, self._processes)
        places = {int(owner): np.flatnonzero(owners == owner) for owner in np.unique(owners)}
        calls = {owner: arguments(own, numbers[own]) for owner, own in places.items()}
        for owner in calls.keys() - {0}:
            self._children[owner - 1].submit(method, *calls[owner])
        results = [
            self._children[owner - 1].result() if owner else getattr(self._local, method)(*call)
            for owner, call in calls.items()
        ]
        return results, np.argsort(np.concatenate(list(places.values())))
