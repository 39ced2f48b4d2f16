"""Statistics over seeds and tasks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from meta_mb.runs.aggregates import (
    STATISTICS,
    interquartile_mean,
    interval,
    mean,
    performance_profile,
    probability_of_improvement,
)


@given(st.integers(1, 12), st.integers(1, 6), st.integers(0, 99))
def test_estimates_are_those_of_scipy(seeds, tasks, seed):
    x, y = np.random.default_rng(seed).integers(8, size=(2, tasks, seeds)).astype(float)
    assert interquartile_mean(*x) == pytest.approx(stats.trim_mean(x, 0.25, axis=None))
    wins = stats.mannwhitneyu(x, y, axis=1).statistic / seeds**2
    assert probability_of_improvement(*x, *y) == pytest.approx(wins.mean())


def test_a_task_with_more_seeds_weighs_no_more():
    few, many = np.array([0.0, 0.0]), np.ones(6)
    assert mean(few, many) == interquartile_mean(few, many) == pytest.approx(0.5)
    assert performance_profile(np.array([-1, 0, 0.5, 1]))(few, many).tolist() == [1, 0.5, 0.5, 0]


def test_seeds_are_resampled_within_their_task():
    assert interval(mean, [np.zeros(3), np.full(5, 10.0)]).tolist() == [5, 5]
    assert np.isnan(interval(mean, [np.zeros(1), np.arange(5.0)])).all()


def test_the_interval_is_about_two_standard_errors(rng):
    values = rng.normal(3, 2, (20, 100))
    low, high = interval(mean, [values], 1000)
    np.testing.assert_allclose(high - low, 2 * 1.96 * values.std(axis=1) / 10, rtol=0.15)


@pytest.mark.parametrize("name", STATISTICS)
def test_intervals_cover_the_truth(name, rng):
    studies = [rng.normal(level, 1, (400, 10)) for level in (-2, -1, 0, 1, 2)]
    low, high = interval(STATISTICS[name], studies, 300)
    assert 0.9 <= np.mean((low < 0) & (high > 0)) <= 0.98
