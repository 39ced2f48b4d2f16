"""The runs of a sweep: each combination of some settings' values, and the name of its folder."""

import hashlib
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from meta_mb.api.requests import Request, layered
from meta_mb.core import UserError
from meta_mb.core.settings.schema import dotted, nested
from meta_mb.environments import EnvFactory
from meta_mb.runs.groups import shown

MOST_RUNS = 10_000
_PLURALS = {"methods": "method", "envs": "env", "seeds": "seed", "presets": "preset"}
_LONGEST_NAME = 150


class Point(NamedTuple):
    """One run. `values` are its method, environment, seed and varied settings, as text."""

    name: str
    values: dict[str, str]
    env: str | EnvFactory
    request: Request


def axes(grid: Any) -> dict[str, list[Any]]:
    """A grid's lists of values by dotted name, however its names were nested or spelt."""
    if not isinstance(grid, Mapping):
        raise UserError("the grid must give lists of values by name, such as seed: [0, 1, 2]")
    found: dict[str, list[Any]] = {}
    for path, values in dotted(nested(grid)).items():
        if isinstance(values, str) or not isinstance(values, Sequence | np.ndarray):
            values = [values]
        if not 0 < len(values) <= MOST_RUNS:
            raise UserError(f"the grid's {path} must have 1 to {MOST_RUNS:,} values")
        if (name := _PLURALS.get(path, path)) in found:
            raise UserError(f"the grid gives {name} twice")
        found[name] = values.tolist() if isinstance(values, np.ndarray) else list(values)
    return found


def points(grid: Mapping[str, list[Any]], shared: Mapping[str, Any]) -> list[Point]:
    """All runs, with seeds varying slowest. Settings that a method would refuse raise here."""
    if (count := math.prod(map(len, grid.values()))) > MOST_RUNS:
        raise UserError(f"the grid has {count:,} runs, and a sweep takes at most {MOST_RUNS:,}")
    found: dict[str, Point] = {}
    for choice in _choices(grid):
        point = _point(choice, shared)
        if point.name.lower() in found:
            raise UserError(f"the grid has the run {point.name} twice")
        found[point.name.lower()] = point
    return list(found.values())


def _choices(grid: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    names = sorted(grid, key=lambda name: name != "seed")
    for values in itertools.product(*(grid[name] for name in names)):
        yield dict(zip(names, values, strict=True))


def _point(choice: dict[str, Any], shared: Mapping[str, Any]) -> Point:
    changes = layered(shared, varied := nested(choice))
    if isinstance(shared.get("env_kwargs"), dict) and isinstance(varied.get("env_kwargs"), dict):
        changes["env_kwargs"] = shared["env_kwargs"] | varied["env_kwargs"]
    method, env, preset = (changes.pop(name, None) for name in ("method", "env", "preset"))
    if not isinstance(method, str) or not (isinstance(env, str) or callable(env)):
        raise UserError("a sweep needs methods and environments; give --method and --env")
    request = Request(method, preset, changes)
    try:
        settings = request.asked().to_json()
    except UserError as error:
        raise UserError(f"{method}: {error}") from error
    known = settings | dotted(settings) | {"preset": preset}
    others = sorted(choice.keys() - {"method", "env", "seed"})
    values = {"method": method, "env": env if isinstance(env, str) else _name_of(env)}
    values |= {name: shown(known.get(name, choice.get(name))) for name in (*others, "seed")}
    return Point(_folder_name(values), values, env, request)


def _name_of(factory: Any) -> str:
    return getattr(factory, "__name__", type(factory).__name__).strip("<>")


def _folder_name(values: Mapping[str, str]) -> str:
    """Readable, and the same whichever other runs the grid has."""
    words = [x if name in ("method", "env") else f"{name}={x}" for name, x in values.items()]
    text = "_".join(word.replace(", ", ",") for word in words)
    plain = re.sub(r"[\[\]]", "", re.sub("[/:]", "-", text))
    safe = re.sub(r"[^\w.,=+-]", "-", plain, flags=re.ASCII).lstrip(".-")[:_LONGEST_NAME]
    return safe if safe == plain else f"{safe}_{hashlib.sha256(text.encode()).hexdigest()[:8]}"
