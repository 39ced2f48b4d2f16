"""The runs of a sweep: each combination of some settings' values, and the name of its folder."""

import hashlib
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from meta_mb.api.requests import Request, admit, layered, read_config
from meta_mb.core import UserError
from meta_mb.core.secrets import WITHHELD, without_secrets
from meta_mb.core.settings.memory import check_memory
from meta_mb.core.settings.schema import dotted, nested, unique
from meta_mb.environments.arguments import parsed_arguments
from meta_mb.environments.factory import EnvFactory
from meta_mb.runs.files import PathLike
from meta_mb.runs.groups import shown
from meta_mb.runs.record import settings_of

MOST_RUNS = 10_000
_PLURALS = {"methods": "method", "envs": "env", "seeds": "seed", "presets": "preset"}
_LONGEST_NAME = 150


class Point(NamedTuple):
    """One run. `values` are its method, environment, seed and varied settings, as text."""

    name: str
    values: dict[str, str]
    env: str | EnvFactory
    request: Request


def study(
    grid: Any, config: PathLike | None, settings: Mapping[str, Any], trust: bool = False
) -> list[Point]:
    """The runs of a file and of arguments, which replace the file's values or lists."""
    stored = read_config(config)
    lists, shared = _separated(stored.pop("grid", None), stored)
    more_lists, given = _separated(grid, settings)
    lists = {name: x for name, x in lists.items() if name not in dotted(given)} | more_lists
    if "format_version" in stored:
        for name in ("env", "preset"):
            if lists.get(name, [given.get(name, stored.get(name))]) != [stored.get(name)]:
                raise UserError(
                    f"{config} fixes every setting for its own {name}; to sweep over another, "
                    "write a file with only the settings that you choose"
                )
    shared = layered(shared, given)
    used = {name: x for name, x in dotted(shared).items() if name not in lists} | lists
    admit(config, stored, given | more_lists, used, trust)
    return points(lists, shared)


def _separated(grid: Any, values: Mapping[str, Any]) -> tuple[dict[str, list[Any]], dict[str, Any]]:
    """The lists, and the single values. Seeds and the like need no `grid` above them."""
    kept = settings_of(values) | {x: values[x] for x in ("method", "preset") if x in values}
    is_list = {
        x for x in (*_PLURALS, *_PLURALS.values()) if isinstance(kept.get(x), list | tuple | range)
    }
    loose, lists = axes({x: kept.pop(x) for x in list(kept) if x in is_list}), axes(grid or {})
    if "env_kwargs" in kept:
        kept["env_kwargs"] = parsed_arguments(kept["env_kwargs"])
    return unique([*loose.items(), *lists.items()], "the grid"), nested(kept)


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
        if path.count(".") > 1:
            raise UserError(
                f"the grid cannot vary {path}; list whole values for {path.rpartition('.')[0]}"
            )
        if (name := _PLURALS.get(path, path)) in found:
            raise UserError(f"the grid gives {name} twice")
        found[name] = values.tolist() if isinstance(values, np.ndarray) else list(values)
    if "env_kwargs" in found:
        found["env_kwargs"] = [parsed_arguments(x) for x in found["env_kwargs"]]
    return found


def points(grid: Mapping[str, list[Any]], shared: Mapping[str, Any]) -> list[Point]:
    """All runs, with seeds varying slowest. Settings that a method would refuse raise here."""
    if (count := math.prod(map(len, grid.values()))) > MOST_RUNS:
        raise UserError(f"the grid has {count:,} runs, and a sweep takes at most {MOST_RUNS:,}")
    found: dict[str, Point] = {}
    for choice in _choices(grid):
        point = _point(choice, shared, grid)
        if point.name.lower() in found:
            raise UserError(f"the grid has the run {point.name} twice")
        found[point.name.lower()] = point
    return list(found.values())


def _choices(grid: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    names = sorted(grid, key=lambda name: name != "seed")
    for values in itertools.product(*(grid[name] for name in names)):
        yield dict(zip(names, values, strict=True))


def _point(
    choice: dict[str, Any], shared: Mapping[str, Any], grid: Mapping[str, list[Any]]
) -> Point:
    changes = layered(shared, nested(choice))
    method, env, preset = (changes.pop(name, None) for name in ("method", "env", "preset"))
    if not isinstance(method, str) or not (isinstance(env, str) or callable(env)):
        raise UserError("a sweep needs methods and environments; give --method and --env")
    request = Request(method, preset, changes)
    try:
        check_memory(asked := request.asked())
    except UserError as error:
        raise UserError(f"{method}: {error}") from error
    settings = asked.to_json() | {"env_kwargs": without_secrets(asked.env_kwargs)}
    known = without_secrets(choice) | settings | dotted(settings) | {"preset": preset}
    others = sorted(choice.keys() - {"method", "env", "seed"})
    values = {"method": method, "env": env if isinstance(env, str) else _name_of(env)}
    values |= {name: shown(known.get(name)) for name in (*others, "seed")}
    for name in others:
        if WITHHELD in values[name]:  # values that differ only in secrets are numbered
            mine = without_secrets({name: choice[name]})
            alike = [x for x in grid[name] if without_secrets({name: x}) == mine]
            values[name] += f"-{alike.index(choice[name]) + 1}" if len(alike) > 1 else ""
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
