"""Adam and the trust region."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meta_mb.core.settings import (
    TRPOSettings,
)
from meta_mb.optimizers.adam import adam_init, adam_step
from meta_mb.optimizers.trust_region import conjugate_gradient, trust_region_step


@given(st.integers(0, 99), st.integers(1, 6))
def test_conjugate_gradient_solves_a_system(seed, size):
    rng = np.random.default_rng(seed)
    root, target = rng.standard_normal((size, size)), rng.standard_normal(size)
    matrix = root @ root.T + np.eye(size)
    solution, curvature = conjugate_gradient(lambda x: matrix @ x, target, size)
    np.testing.assert_allclose(solution, np.linalg.solve(matrix, target), atol=1e-8)
    assert curvature == pytest.approx(solution @ matrix @ solution)


def test_the_line_search_obeys_the_true_kl():
    step = trust_region_step(
        0, np.ones(1), lambda x: x, lambda x: (x[0], 50 * x[0] ** 2), TRPOSettings()
    )
    assert step.backtracks > 0
    assert 0.005 < 50 * step.change[0] ** 2 <= TRPOSettings().max_kl


@pytest.mark.parametrize(
    ("gradient", "outcome"), [(1, (1, 0)), (1, (np.nan, np.nan)), (0, (-1, 0))]
)
def test_a_step_that_gains_nothing_changes_nothing(gradient, outcome):
    step = trust_region_step(
        0, np.full(2, float(gradient)), lambda x: x, lambda x: outcome, TRPOSettings()
    )
    assert not step.change.any()


def test_adam_worked_out_by_hand():
    params = {"x": np.float32([1.0])}
    params, state = adam_step(params, {"x": np.float32([4.0])}, adam_init(params), 0.1)
    assert float(params["x"][0]) == pytest.approx(0.9, abs=1e-5)
    params, _ = adam_step(params, {"x": np.float32([0.0])}, state, 0.1)
    # The unbiased moments are now 4·0.09/0.19 and 16·0.000999/0.001999.
    assert float(params["x"][0]) == pytest.approx(0.9 - 0.1 * 1.894737 / 2.827720, abs=1e-5)
