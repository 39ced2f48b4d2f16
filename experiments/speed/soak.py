"""Twenty minutes of free running: does memory level off, and does each step arrive once?

`sac` and `metrpo` run at the same time, each with two paced Pendulums. Each copy and each learner
keeps its own count and checksum of the transitions that it has seen.
"""

import dataclasses
import multiprocessing
import sys
import tempfile
import uuid
import zlib
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import meta_mb
from meta_mb.core import METHODS, Trajectories, Tree
from meta_mb.runs import read_progress, read_snapshot
from meta_mb.stages.channels import EPISODES
from meta_mb.workers import Inbox, Report, Stage, StageFactory

_STEPS = 480_000  # two copies at 200 steps a second
_BUFFERS: dict[str, Any] = {
    "sac": {"replay": {"capacity": 50_000}},
    "metrpo": {"model": {"buffer_size": 50_000}},
}


def _mark(obs: np.ndarray) -> np.ndarray:
    return np.array([1, zlib.crc32(obs.astype(np.float32).tobytes())])


class _Counted(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, folder: str) -> None:
        super().__init__(gym.make("Pendulum-v1"))
        self._folder, self._sums = folder, np.zeros(2, int)

    def step(self, action: Any) -> Any:
        result = super().step(action)
        self._sums += _mark(result[0])
        return result

    def close(self) -> None:
        if sys.argv[-1] != "the worker evaluate":
            np.save(Path(self._folder, uuid.uuid4().hex), self._sums)


class _Audited(Stage):
    def __init__(self, build: StageFactory) -> None:
        self._stage, self._sums = build(), np.zeros(2, int)
        self.inputs, self.outputs = self._stage.inputs, self._stage.outputs

    def opening(self) -> Any:
        return self._stage.opening()

    def step(self, inbox: Inbox) -> Report:
        for batch in map(Trajectories.from_tree, inbox[EPISODES]):
            self._sums += sum(map(_mark, batch.next_observations[batch.valid]))
        return self._stage.step(inbox)

    def state(self) -> Tree:
        return self._stage.state() | {"sums": self._sums}

    def restore(self, state: Tree) -> None:
        self._stage.restore(state)
        self._sums = state["sums"]


def _audited(stages: Mapping[str, StageFactory]) -> dict[str, StageFactory]:
    return {x: f if x.startswith("collect") else partial(_Audited, f) for x, f in stages.items()}


def _trainer(method: str, *arguments: Any) -> Any:
    trainer = getattr(meta_mb, f"{method.upper()}Trainer")(*arguments)
    trainer.stages = partial(_audited, trainer.stages())
    return trainer


sac_trainer, metrpo_trainer = partial(_trainer, "sac"), partial(_trainer, "metrpo")
sac, metrpo = (dataclasses.replace(METHODS[x], trainer=f"{__name__}:{x}_trainer") for x in _BUFFERS)


def measure() -> dict[str, Any]:
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        return dict(zip(_BUFFERS, pool.map(_soak, _BUFFERS), strict=True))


def _soak(method: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        settings: dict[str, Any] = {"total_steps": _STEPS, "real_time": 10, "executor": "processes"}
        settings |= {"workers": {"data_workers": 2}, "quiet": True, **_BUFFERS[method]}
        if method == "metrpo":
            settings["collect"] = {"episodes": 2}
        env = partial(_Counted, folder)
        run = meta_mb.train(f"{__name__}:{method}", env, out=Path(folder, "run"), **settings)
        taken = np.sum([np.load(path) for path in Path(folder).glob("*.npy")], axis=0)
        stages = read_snapshot(run).arrays["executor"]["stages"]
        arrived = {name: state["sums"] for name, state in stages.items() if "sums" in state}
        rows = read_progress(run)
    memory = [row["MemoryMB"] for row in rows[len(rows) // 2 :]]
    return {
        "seconds": rows[-1]["Time"],
        "steps_taken": int(taken[0]),
        "steps_stored": rows[-1]["ReplaySteps" if method == "sac" else "ModelSteps"],
        "checksums_agree": {name: bool(np.array_equal(x, taken)) for name, x in arrived.items()},
        "memory_mb": memory[-1],
        "memory_growth": memory[-1] / memory[0] - 1,
        "last_return": rows[-1]["AverageReturn"],
    }
