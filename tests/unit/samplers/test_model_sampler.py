"""Imagined episodes, in a model whose behaviour is known."""

import numpy as np
import pytest
import tensorflow as tf

from meta_mb import GaussianMLPPolicy, ModelSampler
from meta_mb.core.arrays import repeat
from meta_mb.samplers.model_sampler import diverged
from support import make_spec
from toy_models import Strides

POLICY = GaussianMLPPolicy(make_spec(observations=2, actions=1))
PER_TASK = ModelSampler(Strides(), POLICY, horizon=5)


def imagine(sampler=PER_TASK, seed=0, start=0.0, rows=500, first_member=0):
    params = repeat(POLICY.init(np.random.default_rng(0)), 3)
    starts, rng = np.full((3, rows, 2), start), np.random.default_rng(seed)
    batch = sampler.sample(params, Strides().init(rng), starts, rng, first_member)
    return tf.nest.map_structure(np.asarray, batch)


def test_rollouts_keep_their_member_and_obey_the_horizon_and_the_rule():
    batch = imagine()
    assert batch.rewards[:, 0].tolist() == [[1, 2, 3, 4, 5], [2, 4, 6, 8, 0], [3, 6, 9, 0, 0]]
    assert batch.valid[:, 0].sum(-1).tolist() == [5, 4, 3]
    assert np.argwhere(batch.terminated[:, 0]).tolist() == [[1, 3], [2, 2]]
    assert np.argwhere(batch.truncated[:, 0]).tolist() == [[0, 4]]
    np.testing.assert_equal(batch.observations[0, :, 1:], batch.next_observations[0, :, :-1])


def test_tasks_take_the_members_in_turn():
    assert imagine(first_member=4).rewards[:, 0, 0].tolist() == [2, 3, 1]


def test_every_step_draws_a_member_evenly():
    batch = imagine(ModelSampler(Strides(), POLICY, 300, "per_step"), start=-5000, rows=7)
    strides = (batch.next_observations - batch.observations)[..., 0]
    for stride in (1, 2, 3):
        np.testing.assert_allclose((strides == stride).mean(-1), 1 / 3, atol=0.1)
    assert (strides[..., 1:] == strides[..., :-1]).mean() == pytest.approx(1 / 3, abs=0.05)


def test_compiled_noise_is_standard_normal_and_follows_the_seed():
    first, other, again = (imagine(seed=seed, start=-99) for seed in (0, 1, 0))
    np.testing.assert_equal(first.actions, again.actions)
    assert np.mean(first.actions == other.actions) < 0.01
    extras = first.extras
    noises = [
        (extras["sample"] - extras["mean"]) / np.exp(extras["log_std"]),
        first.next_observations[..., 1:],
    ]
    by_source_and_task = np.reshape(noises, (6, -1))
    np.testing.assert_allclose(np.cov(by_source_and_task), np.eye(6), atol=0.1)
    assert np.mean(np.abs(noises) < 1) == pytest.approx(0.683, abs=0.02)


def test_a_diverging_rollout_is_truncated_at_its_last_sound_step():
    class Exploding(Strides):
        def step(self, params, obs, action, noise):
            following, reward, ends = super().step(params, obs, action, noise)
            return tf.where(following[..., :1] == 3, np.nan, following), reward, ends

    batch = imagine(ModelSampler(Exploding(), POLICY, 5), rows=1)
    assert batch.rewards[:, 0].tolist() == [[1, 2, 0, 0, 0], [2, 4, 6, 8, 0], [0] * 5]
    assert batch.valid.sum(-1).ravel().tolist() == [2, 4, 0]
    assert np.argwhere(batch.truncated[:, 0]).tolist() == [[0, 1]]
    assert diverged(batch).ravel().tolist() == [True, False, True]
    assert all(np.isfinite(x).all() for x in tf.nest.flatten(batch))
