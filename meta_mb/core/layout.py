"""How an observation of any space becomes the one vector that networks take.

A layout is plain JSON, so that a snapshot can hold it. It is one of:

    {"box": shape}                         an array, flattened
    {"box": shape, "symbols": count}       the same, of bytes from 0 to count − 1
    {"choices": counts, "start": firsts}   a whole number, or an array of them, each one-hot
    {"parts": [[key, layout], ...]}        a dict or, if the keys are positions, a tuple
"""

import math
from typing import Any

import numpy as np

Layout = dict[str, Any]


def flat_size(layout: Layout) -> int:
    if "parts" in layout:
        return sum(flat_size(part) for _, part in layout["parts"])
    return math.prod(layout["box"]) if "box" in layout else int(np.sum(layout["choices"]))


def parts(layout: Layout, start: int = 0) -> dict[Any, tuple[slice, Layout]]:
    """Where each part lies in a vector in which the layout begins at `start`, and its own."""
    found = {}
    for key, part in layout.get("parts", ()):
        found[key], start = (slice(start, start + flat_size(part)), part), start + flat_size(part)
    return found


def entry_names(layout: Layout, name: str = "") -> list[str]:
    """What to call each entry of the vector: `observation 3`, `goal` or `arm.joints 3`."""
    if "parts" in layout:
        prefix = f"{name}." if name else ""
        return [x for key, part in layout["parts"] for x in entry_names(part, f"{prefix}{key}")]
    size = flat_size(layout)
    return [name] if name and size == 1 else [f"{name or 'observation'} {i}" for i in range(size)]


def flattened(layout: Layout, obs: Any, name: str = "the observation") -> np.ndarray:
    """An observation, or a batch of them, as new `[..., size]` vectors.

    A lone array keeps its type. An observation that does not fit raises a ValueError.
    """
    if "parts" in layout:
        pieces = [
            flattened(part, _entry(obs, key, name), f"{name}[{key!r}]")
            for key, part in layout["parts"]
        ]
        if len({piece.shape[:-1] for piece in pieces}) > 1:
            raise ValueError(f"the parts of {name} have different batch sizes")
        return np.concatenate(pieces, axis=-1, dtype=np.float32)
    values = np.array(obs)
    shape = tuple(layout["box"]) if "box" in layout else np.shape(layout["choices"])
    leading = values.shape[: values.ndim - len(shape)]
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be numbers, not {obs!r:.60}")
    if values.shape != (*leading, *shape):
        raise ValueError(f"{name} has shape {values.shape}, but its space has {shape}")
    if "box" in layout:
        return values.reshape(*leading, math.prod(shape))
    picks = (values - layout["start"]).reshape(*leading, math.prod(shape))
    hot = [picks[..., [i]] == np.arange(n) for i, n in enumerate(np.ravel(layout["choices"]))]
    if not all(part.any(axis=-1).all() for part in hot):
        raise ValueError(f"{name} is {obs!r:.60}, which is outside its space")
    return np.concatenate(hot, axis=-1, dtype=np.float32)


def restored(layout: Layout, vectors: np.ndarray) -> Any:
    """The inverse of `flattened`. Parts whose keys are positions become a tuple."""
    if "parts" in layout:
        found = {key: restored(x, vectors[..., place]) for key, (place, x) in parts(layout).items()}
        return tuple(found.values()) if all(isinstance(x, int) for x in found) else found
    if "box" in layout:
        values = vectors.reshape(*vectors.shape[:-1], *layout["box"])
        return values.astype(np.uint8) if "symbols" in layout else values
    each = np.split(vectors, np.cumsum(np.ravel(layout["choices"]))[:-1], axis=-1)
    picks = np.stack([x.argmax(axis=-1) for x in each], axis=-1)
    return (picks.reshape(vectors.shape[:-1] + np.shape(layout["choices"])) + layout["start"])[()]


def _entry(obs: Any, key: Any, name: str) -> Any:
    try:
        return obs[key]
    except (KeyError, IndexError, TypeError):
        raise ValueError(f"{name} has no part {key!r}") from None
