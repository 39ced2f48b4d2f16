"""A scale for numbers whose size is not known beforehand."""

from typing import Any

import numpy as np

from meta_mb.core.arrays import Array


def symlog(x: Array, xp: Any = np) -> Array:
    """sign(x)·log(1 + |x|): nearly x near 0, and logarithmic far from it."""
    return xp.sign(x) * xp.log1p(xp.abs(x))
