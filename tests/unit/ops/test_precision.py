"""Mixed precision."""

import numpy as np
import pytest

from meta_mb.ops import xp
from meta_mb.ops.precision import tracing_in


@pytest.mark.parametrize(
    ("precision", "width", "product"),
    [("bfloat16", 256, 1), ("bfloat16", 128, 1 + 2**-10), ("float32", 256, 1 + 2**-10)],
)
def test_only_wide_products_lose_the_bits_that_bfloat16_lacks(precision, width, product):
    x, weights = np.full((1, width), 1 + 2**-10, np.float32), np.eye(width, dtype=np.float32)
    with tracing_in(precision):
        assert (xp.matmul(x, weights).numpy() == np.float32(product)).all()
    assert (xp.matmul(x, weights).numpy() == x).all()
