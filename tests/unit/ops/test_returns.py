"""Returns, advantages and the baseline."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from meta_mb import GaussianMLPPolicy, SampleProcessor
from meta_mb.baselines.linear import LinearBaseline
from meta_mb.core import Trajectories
from meta_mb.core.settings import AdvantageSettings
from meta_mb.networks.running_mean_std import RunningMeanStd
from meta_mb.ops import discounted_sums, generalized_advantages
from meta_mb.ops.masked import percentile_range
from support import make_spec, random_batch, with_padding


@pytest.fixture
def batch(rng):
    policy = GaussianMLPPolicy(make_spec())
    return random_batch(policy, policy.init(rng), rng, rows=20, steps=8)


@pytest.mark.parametrize(
    ("terminated", "truncated", "expected"),
    [(True, False, [0.5, -2]), (False, True, [1.5, 2]), (True, True, [0.5, -2])],
)
def test_only_a_time_limit_keeps_the_value_of_what_follows(terminated, truncated, expected):
    # δ₀ = 1 + ½·4 − 2 = 1;  δ₁ = 2 − 4, plus ½·8 if the world goes on;  A₀ = δ₀ + ¼·δ₁
    advantages = generalized_advantages(
        rewards=np.array([[1.0, 2.0]]),
        values=np.array([[2.0, 4.0]]),
        next_values=np.array([[4.0, 8.0]]),
        terminated=np.array([[False, terminated]]),
        truncated=np.array([[False, truncated]]),
        discount=0.5,
        gae_lambda=0.5,
    )
    np.testing.assert_allclose(advantages, [expected])


@given(
    st.lists(st.tuples(st.floats(-9, 9), st.booleans()), min_size=1, max_size=9), st.floats(0, 1)
)
def test_discounted_sums_follow_their_definition(steps, discount):
    values, ends = map(np.array, zip(*steps, strict=True))
    stops = [
        next((k for k in range(t, len(ends)) if ends[k]), len(ends) - 1) for t in range(len(ends))
    ]
    expected = [
        sum(discount ** (k - t) * values[k] for k in range(t, stop + 1))
        for t, stop in enumerate(stops)
    ]
    np.testing.assert_allclose(
        discounted_sums(values[None], ends[None], discount)[0], expected, atol=1e-9
    )


@given(st.lists(st.floats(-1e3, 1e3), min_size=2, max_size=20), st.data())
def test_running_moments_equal_those_of_all_rows(values, data):
    rows, cut = np.array(values)[:, None], data.draw(st.integers(1, len(values) - 1))
    moments = RunningMeanStd.empty(1).including(rows[:cut]).including(rows[cut:])
    np.testing.assert_allclose(
        [moments.mean, moments.variance], [rows.mean(0), rows.var(0)], atol=1e-6
    )


def test_the_baseline_recovers_a_value_that_its_features_can_express(batch):
    def value(obs, time):
        return np.float32(50 + 3 * obs[..., 0] - obs[..., 1] ** 2 + 0.5 * time)

    task = type(batch)(*(x[0] for x in batch[:-1]), {})
    returns = value(task.observations, np.arange(8))
    values, next_values = (
        x.numpy()[task.valid] for x in LinearBaseline().values(task, returns, {})
    )
    np.testing.assert_allclose(values, returns[task.valid], atol=0.05)
    np.testing.assert_allclose(
        next_values, value(task.next_observations, np.arange(1, 9))[task.valid], atol=0.1
    )


def rows_of(obs, rewards):
    """One task's episodes, which are all truncated at their last step."""
    valid = np.ones(rewards.shape, bool)
    last = valid & (np.arange(valid.shape[1]) == valid.shape[1] - 1)
    return Trajectories(obs, obs, rewards, obs, ~valid, last, valid, {})


def test_the_linear_baseline_expects_nothing_after_a_time_limit(rng):
    task = rows_of(np.float32(rng.standard_normal((20, 5, 2))), np.ones((20, 5), np.float32))
    returns = np.float32(np.tile([5, 4, 3, 2, 1], (20, 1)))
    next_values = LinearBaseline().values(task, returns, {})[1]
    np.testing.assert_allclose(next_values, returns - 1, atol=0.05)


def test_of_many_observations_the_baseline_takes_those_that_matter_and_fits_no_noise(rng):
    obs, noise = np.float32(rng.standard_normal((100, 20, 2000))), rng.standard_normal((100, 20))
    value = 3 * obs[..., 1234] - 2 * obs[..., 7]
    values = LinearBaseline().values(rows_of(obs, value), np.float32(value + noise), {})[0]
    assert np.std(values - value) < 0.4  # a fit to all entries would take in all the noise: 1


def test_each_task_is_standardised_alone_and_rewards_stay_raw(batch):
    processor = SampleProcessor()
    scaled = batch._replace(rewards=batch.rewards * np.float32([1, 100])[:, None, None])
    first, second = processor.process(batch), processor.process(scaled)
    np.testing.assert_allclose(first.extras["advantages"], second.extras["advantages"], atol=1e-3)
    np.testing.assert_equal(second.rewards, scaled.rewards)
    for advantages, valid in zip(second.extras["advantages"].numpy(), batch.valid, strict=True):
        np.testing.assert_allclose(
            [advantages[valid].mean(), advantages[valid].std()], [0, 1], atol=1e-5
        )


def test_padding_changes_no_return_or_advantage(batch):
    processor = SampleProcessor()
    plain, padded = processor.process(batch), processor.process(with_padding(batch, 6))
    for name in ("returns", "advantages"):
        np.testing.assert_allclose(padded.extras[name][..., :8], plain.extras[name], atol=1e-3)
    np.testing.assert_allclose(padded.episode_returns(), plain.episode_returns())


@pytest.mark.parametrize("reward", [0.0, 5.0])
def test_constant_observations_and_equal_returns_give_no_advantage(batch, reward):
    obs = np.ones_like(batch.observations)
    flat = batch._replace(
        observations=obs, next_observations=obs, rewards=0 * batch.rewards + reward
    )
    advantages = SampleProcessor(AdvantageSettings(discount=0)).process(flat).extras["advantages"]
    np.testing.assert_allclose(advantages, 0, atol=1e-3)


def test_the_spread_of_returns_ignores_padding():
    returns = tf.constant(np.float32([np.arange(100), np.full(100, 1e6), np.full(100, -1e6)]))
    assert percentile_range(returns, tf.constant([True, False, False])) == 94 - 5
