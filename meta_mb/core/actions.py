"""How a vector of the policy becomes an action of any space.

An action layout is a `Layout` in which each array also has its `dtype`, and a tuple is marked
`is_tuple`. In a space of choices alone, the vector has one whole number for each. In a space that
also has a `Box`, it is as Gymnasium flattens it: a choice has a score for each option, and the
highest is taken. A `Box` of integers is rounded.
"""

import math
from typing import Any

import numpy as np

from meta_mb.core.layout import Layout


def leaves(layout: Layout) -> list[Layout]:
    """Its arrays, in order."""
    return (
        [x for _, part in layout["parts"] for x in leaves(part)] if "parts" in layout else [layout]
    )


def mask_parts(layout: Layout, mask: Any) -> np.ndarray:
    """An action mask that is nested as its space is, as one row. A missing part is a ValueError."""
    if "parts" not in layout:
        return np.concatenate([np.ravel(x) for x in mask])
    try:
        return np.concatenate([mask_parts(part, mask[key]) for key, part in layout["parts"]])
    except (KeyError, IndexError, TypeError) as error:
        raise ValueError(f"an action mask lacks a part of the action space: {error}") from None


def unflattened(layout: Layout, vectors: np.ndarray, discrete: bool) -> Any:
    """`[..., size]` vectors in the environment's own form, with the same leading axes."""
    leading, start = vectors.shape[:-1], 0

    def take(count: int) -> np.ndarray:
        nonlocal start
        return vectors[..., start : (start := start + count)]

    def build(part: Layout) -> Any:
        if "parts" in part:
            built = {key: build(inner) for key, inner in part["parts"]}
            return tuple(built.values()) if part["is_tuple"] else built
        shape = tuple(part["box"]) if "box" in part else np.shape(part["choices"])
        if "box" in part or discrete:
            values = take(math.prod(shape))
        else:
            picks = [take(count).argmax(axis=-1) for count in np.ravel(part["choices"])]
            values = np.stack(picks, axis=-1) + np.ravel(part["start"])
        values = values if np.dtype(part["dtype"]).kind == "f" else np.rint(values)
        values = values.astype(part["dtype"]).reshape((*leading, *shape))
        return values if "box" in part else values[()]

    return build(layout)
