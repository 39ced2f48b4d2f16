"""Random streams. Each is named, so no generator's state ever needs to be saved."""

import zlib

import numpy as np


def stream(seed: int, name: str, count: int = 0) -> np.random.Generator:
    """The generator for the `count`-th use of `name` in the run with this seed.

    Streams that differ in any of the three are independent.
    """
    key = (zlib.crc32(name.encode()), int(count))
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def draw_keys(rng: np.random.Generator, count: int) -> np.ndarray:
    """Keys of shape `[count, 2]` for TensorFlow's stateless generators."""
    return rng.integers(2**31, size=(count, 2), dtype=np.int32)
