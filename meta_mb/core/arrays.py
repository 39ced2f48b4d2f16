"""Named arrays: the form of all parameters, messages and saved state."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from meta_mb.core.errors import UserError

Array = Any
"""A NumPy array or a tensor."""

Params = dict[str, Array]
"""The weights and normalisers of one network. All may share one leading axis."""

Tree = dict[str, Any]
"""Arrays and numbers in nested dicts. A key holds no slash."""

Metrics = dict[str, float]
"""Values for the log, by column name."""


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, np.ndarray]:
    """Name each leaf by its path: `{"a": {"b": x}}` becomes `{"a/b": x}`."""
    flat = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{key}/"))
        else:
            flat[prefix + key] = np.asarray(value)
    return flat


def unflatten(flat: Mapping[str, np.ndarray]) -> Tree:
    """The inverse of `flatten`, but for empty dicts, which have no leaf to be named by."""
    tree: Tree = {}
    for path, value in flat.items():
        *parents, name = path.split("/")
        node = tree
        for parent in parents:
            node = node.setdefault(parent, {})
        node[name] = value
    return tree


def numbered(items: Iterable[Tree]) -> Tree:
    """A list of trees as one tree, which a snapshot can hold."""
    return {str(number): item for number, item in enumerate(items)}


def unnumbered(tree: Tree) -> list[Tree]:
    return [tree[str(number)] for number in range(len(tree))]


def to_numpy(tree: Mapping[str, Any]) -> Tree:
    """The same tree with every tensor turned into a NumPy array."""
    return {
        key: to_numpy(value) if isinstance(value, Mapping) else np.asarray(value)
        for key, value in tree.items()
    }


def repeat(params: Params, count: int) -> Params:
    """Give the parameters a leading axis of `count` equal copies."""
    return {name: np.repeat(np.asarray(value)[None], count, 0) for name, value in params.items()}


def leading_size(params: Params) -> int:
    """The length of the leading axis that all the arrays share."""
    return int(next(iter(params.values())).shape[0])


def take(params: Params, index: int | slice | np.ndarray) -> Params:
    """Index the leading axis of every array."""
    return {name: value[index] for name, value in params.items()}


def as_json(tasks: Any) -> Any:
    """Tasks as plain values, with NumPy's arrays and numbers turned into Python's."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        raise UserError(
            "a task must be made of numbers, text, lists, arrays and dicts, but one holds a "
            f"{type(value).__name__}"
        )

    return json.loads(json.dumps(tasks, default=plain))


def inherited(params: Params, others: Params, needed: Iterable[str], what: str) -> Params:
    """The parameters, with another run's in place of those of equal name and shape."""
    fitting = {
        k: others[k] for k, x in params.items() if k in others and others[k].shape == x.shape
    }
    if misfits := [name for name in needed if name not in fitting]:
        raise UserError(
            f"the {what} of --init-from has other layers than this run's (see {misfits[0]}); "
            f"begin from a method with like networks, and give the section {what} the same sizes"
        )
    return params | fitting


def narrowed(values: np.ndarray, dtype: Any) -> np.ndarray:
    """The values in a type that holds them exactly, or else as they are."""
    with np.errstate(invalid="ignore"):
        cast = values.astype(dtype, copy=False)
    return cast if cast is values or np.array_equal(cast, values) else values


def assigned(array: np.ndarray, index: Any, values: np.ndarray) -> np.ndarray:
    """The array with values written in. One of whole numbers is replaced if they do not fit it."""
    if array.dtype.kind != "f" and not np.can_cast(values.dtype, array.dtype):
        array = array.astype(np.result_type(array, values))
    array[index] = values
    return array


def lengthened(array: np.ndarray, length: int, fill: float = 0) -> np.ndarray:
    """A `[row, time, ...]` array, padded to this many times."""
    widths = [(0, length - array.shape[1]) if axis == 1 else (0, 0) for axis in range(array.ndim)]
    return np.pad(array, widths, constant_values=fill)


def completed(stored: Tree, like: Mapping[str, Any], path: str) -> Tree:
    """A stored tree with its empty groups, which files drop. It must have each entry of `like`."""
    tree = dict(stored)
    for key, example in like.items():
        if isinstance(example, Mapping):
            tree[key] = completed(stored.get(key, {}), example, f"{path}/{key}")
        elif key not in stored:
            raise UserError(f"the snapshot is damaged: it lacks {path}/{key}")
    return tree


def refuse_unknown(stored: Tree, known: Tree, path: str) -> None:
    if unknown := sorted(flatten(stored).keys() - flatten(known).keys()):
        raise UserError(f"the snapshot holds {path}/{unknown[0]}, which this run does not know")
