"""Refusing settings that cannot fit in memory, before anything is allocated.

Each figure is the least that one part needs, so nothing that could run is refused.
"""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from meta_mb.core.errors import UserError
from meta_mb.core.memory import gigabytes, machine_memory
from meta_mb.core.settings.runs import RunSettings
from meta_mb.core.settings.schema import leaves
from meta_mb.core.spec import EnvSpec

# Settings whose product is a number of steps that are held at once, if a method has them all.
_STEPS = (
    "collect.episodes collect.rounds horizon",
    "tasks.count tasks.episodes horizon",
    "tasks.count adaptation.rollouts adaptation.steps horizon",
    "trials.count trials.episodes horizon",
    "sampling.copies sampling.segment",
    "algo.directions algo.episodes horizon",
    "improve.tasks improve.rollouts improve.horizon",
    "improve.tasks adaptation.rollouts adaptation.steps improve.horizon",
    "improve.recent_states",
    "planner.samples planner.horizon",
    "planner.samples planner.particles",
    "model.buffer_size",
    "model.members model.epoch_steps model.batch_size",
    "replay.capacity",
    "replay.minibatch_size",
    "replay.minibatch_size algo.sequence_length algo.horizon",
    "replay.minibatch_size algo.unroll",
    "replay.minibatch_size algo.n_steps",
    "branching.capacity",
    "branching.rollouts branching.final_length",
    "distillation.capacity",
    "curriculum.test_episodes",
    "final_episodes",
    "evaluation.episodes",
)
_BYTES_A_WEIGHT = 12  # itself and Adam's two moments
_SMALLEST = EnvSpec(1, np.zeros(1), np.ones(1), 1)


def check_memory(settings: RunSettings, spec: EnvSpec = _SMALLEST) -> None:
    """Raise a `UserError` that names the settings which ask for too much in an environment."""
    if settings.ray_address:  # other machines do the work
        return
    values = {leaf.path: leaf.value for leaf in leaves(settings)}
    for name in ("improve.horizon", "sampling.segment"):
        if values.get(name, 1) is None:
            values[name] = spec.horizon
    for names, size in _needs(values, spec):
        if size > machine_memory():
            asked = ", ".join(f"{name} {values[name]}" for name in names)
            raise UserError(
                f"{asked} would need at least {gigabytes(size)}, and this machine has "
                f"{gigabytes(machine_memory())}; choose less"
            )


def _needs(values: Mapping[str, Any], spec: EnvSpec) -> Iterator[tuple[list[str], int]]:
    for names in map(str.split, _STEPS):
        if all(values.get(name) for name in names):
            steps = math.prod(values[name] for name in names)
            yield names, steps * (spec.observation_size + 4 * spec.action_size + 4)
    for name in values:
        section, _, field = name.rpartition(".")
        members = values.get(f"{section}.members", 1)
        names = [name] + [f"{section}.members"] * (members > 1)
        if field == "hidden_sizes":
            sizes = spec.observation_size, *values[name], spec.action_width
            yield names, _BYTES_A_WEIGHT * members * sum(a * b for a, b in pairwise(sizes))
        elif field in ("cell_size", "memory_size") and values.get(f"{section}.cell") != "none":
            yield names, _BYTES_A_WEIGHT * members * 3 * values[name] ** 2
