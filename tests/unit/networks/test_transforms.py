"""Numbers as distributions over bins."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meta_mb.networks.transforms import TwoHot


@given(st.sampled_from([TwoHot.logarithmic, TwoHot.quadratic]), st.floats(-400, 400))
def test_a_two_hot_has_two_neighbours_whose_mean_is_the_number(kind, x):
    code = kind(21, 300)
    weights = code.encode(np.float64(x))
    assert np.ptp(np.flatnonzero(weights > 1e-5)) <= 1
    assert weights.sum() == pytest.approx(1, abs=1e-5)
    assert code.mean(np.log(weights + 1e-30)) == pytest.approx(np.clip(x, -300, 300), abs=1e-3)
