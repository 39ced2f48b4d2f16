"""Refusing settings that cannot fit in memory, before anything is allocated.

Each figure is the least that one part needs, so nothing that could run is refused.
"""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from meta_mb.core.errors import UserError
from meta_mb.core.frames import packed_images
from meta_mb.core.memory import gigabytes, machine_memory
from meta_mb.core.settings.networks import ModelSettings
from meta_mb.core.settings.runs import RunSettings
from meta_mb.core.settings.schema import Section, leaves
from meta_mb.core.settings.step_limits import NO_LIMIT, ORDINARY_STEPS, SEGMENT_STEPS
from meta_mb.core.spec import EnvSpec

_BYTES_A_WEIGHT = 12  # itself and Adam's two moments
_SMALLEST = EnvSpec(1, np.zeros(1), np.ones(1), 1)


def check_memory(settings: RunSettings, spec: EnvSpec = _SMALLEST) -> None:
    """Raise a `UserError` that names the settings which ask for too much in an environment."""
    if settings.ray_address:  # other machines do the work
        return
    values = {leaf.path: leaf.value for leaf in leaves(settings)}
    horizon, rollout = settings.horizon or spec.horizon, settings.step_limits.rollout
    if horizon > ORDINARY_STEPS and "step_limits.rollout" not in settings.explicit():
        rollout = SEGMENT_STEPS  # the least that the run will choose
    values["horizon"] = 1 if horizon == NO_LIMIT else min(horizon, rollout or horizon)
    for names, size in _needs(settings, "", values, spec):
        if size > machine_memory():
            asked = ", ".join(f"{name} {values[name]}" for name in names)
            raise UserError(
                f"{asked} would need at least {gigabytes(size)}, and this machine has "
                f"{gigabytes(machine_memory())}; choose less"
            )


def _needs(
    group: Section, prefix: str, values: Mapping[str, Any], spec: EnvSpec
) -> Iterator[tuple[list[str], int]]:
    """The bytes that each part needs, with the settings that ask for them."""
    declared = (vars(kind).get("steps_held") for kind in type(group).__mro__)
    for product in (x for products in declared if products for x in products.split(",")):
        choices = [[prefix + name for name in factor.split("|")] for factor in product.split()]
        names = [next((x for x in each if values[x] is not None), each[0]) for each in choices]
        steps = math.prod(values[name] or 0 for name in names)
        size = spec.observation_size
        if product.strip() in ("capacity", "buffer_size") and (
            images := packed_images(spec.images)
        ):
            steps = min(steps, values["total_steps"])  # frames take room only as they come
            size -= sum((x.planes - 1) * math.prod(x.sides) for x in images)
        yield names, steps * (size + 4 * spec.action_size + 4)
    copies = [f"{prefix}members"] * (isinstance(group, ModelSettings) and group.members > 1)
    for field in dataclasses.fields(group):
        name, value = prefix + field.name, getattr(group, field.name)
        if isinstance(value, Section):
            yield from _needs(value, f"{name}.", values, spec)
        elif kind := field.metadata.get("sizes"):
            is_cell = kind == "cell"
            sizes = (
                (value, 3 * value)
                if is_cell
                else (spec.observation_size, *value, spec.action_width)
            )
            weights = sum(a * b for a, b in pairwise(sizes)) * math.prod(values[x] for x in copies)
            yield [name, *copies], _BYTES_A_WEIGHT * weights
