"""Gaussian, categorical and recurrent policies."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf

from meta_mb import (
    TRPO,
    CategoricalMLPPolicy,
    Environment,
    GaussianMLPPolicy,
    RecurrentPolicy,
    SampleProcessor,
    Sampler,
)
from meta_mb.algos.objectives import action_distribution
from meta_mb.core.arrays import repeat
from meta_mb.core.settings import PolicySettings
from meta_mb.networks.cells import Cell
from meta_mb.ops import distributions, xp
from meta_mb.samplers.streams import SegmentStream
from meta_mb.stages.summaries import exploration
from support import dot, make_spec, one_task, random_batch

DISCRETE = dataclasses.replace(make_spec(actions=1), discrete=True)  # −1, 0 or 1


def test_choices_come_up_with_their_chances(rng):
    policy = CategoricalMLPPolicy(DISCRETE, PolicySettings(hidden_sizes=(), output_scale=0))
    params, obs = policy.init(rng) | {"b0": np.log([0.1, 0.2, 0.7])}, np.zeros((20_000, 3))
    actions, extras = policy.act(params, obs, policy.noise((20_000,), rng))
    np.testing.assert_allclose(np.bincount(actions[:, 0] + 1) / 20_000, [0.1, 0.2, 0.7], atol=0.01)
    chances = np.exp(distributions.log_likelihood(extras, extras["sample"]))
    np.testing.assert_allclose(chances, np.array([0.1, 0.2, 0.7])[actions[:, 0] + 1])
    assert (policy.act(params, obs, policy.noise((20_000,), None))[0] == 1).all()


def test_categorical_formulas_worked_out_by_hand():
    even, skewed = {"logits": np.zeros(2)}, {"logits": np.log([1.0, 3.0])}
    assert float(distributions.kl_divergence(even, skewed)) == pytest.approx(0.5 * np.log(4 / 3))
    assert float(distributions.entropy(even)) == pytest.approx(np.log(2))


def test_the_categorical_fisher_product_is_the_curvature_of_the_kl(rng):
    policy = CategoricalMLPPolicy(DISCRETE, PolicySettings(hidden_sizes=(4,), output_scale=1))
    params = {name: tf.constant(x, tf.float64) for name, x in policy.init(rng).items()}
    direction = {
        k: tf.constant(rng.standard_normal(x.shape)) for k, x in policy.trainable(params).items()
    }
    arrays = {name: x.numpy() for name, x in params.items()}
    batch, algo = one_task(random_batch(policy, arrays, rng, dtype=np.float64)), TRPO(policy)
    moved = params | {name: params[name] + 1e-5 * x for name, x in direction.items()}
    curvature = 2 * float(algo.objective(batch, moved)[1]["KL"]) / 1e-10
    assert dot(algo.fisher_product(batch, params, direction), direction) == pytest.approx(
        curvature, rel=1e-3
    )


@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_cells_equal_those_of_keras(kind, rng):
    import tf_keras

    cell = Cell(kind, 3, 5)
    params = {name: np.float32(rng.standard_normal(x.shape)) for name, x in cell.init(rng).items()}
    weights, steps = (
        [params[name] for name in cell.names],
        np.float32(rng.standard_normal((2, 6, 3))),
    )
    if kind == "gru":  # Keras's gates begin with update, then reset, and have a second bias
        order = np.r_[5:10, 0:5, 10:15]
        weights = [
            weights[0][:, order],
            weights[1][:, order],
            np.stack([weights[2][order], np.zeros(15)]),
        ]
    layer = getattr(tf_keras.layers, f"{kind.upper()}Cell")(5)
    theirs = tf_keras.layers.RNN(layer)
    theirs(steps)
    theirs.set_weights(weights)
    state = np.zeros((2, cell.state_size), np.float32)
    for time in range(6):
        state = cell.apply(params, steps[:, time], state)
    np.testing.assert_allclose(state[:, :5], theirs(steps), atol=1e-5)


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_the_loss_sees_the_distributions_that_acted_even_after_rescaling(cell, rng):
    env = Environment("Counter-v0")
    policy = RecurrentPolicy(env.spec, PolicySettings(cell=cell, cell_size=4, output_scale=1))
    params = policy.init(rng)
    batch = one_task(Sampler(env, policy).sample(repeat(params, 1), 1, 25, rng))
    rescaled = policy.rescaled(params, np.array([5.0]), np.array([3.0]))
    means = action_distribution(policy, tf.nest.map_structure(tf.constant, rescaled), batch)["mean"]
    np.testing.assert_allclose(means[batch.valid], batch.extras["mean"][batch.valid], atol=1e-5)
    at_nine = means[batch.valid & (batch.observations[..., 0] == 9)]
    assert np.ptp(at_nine) > 1e-3  # the same observation, with different pasts


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_a_segment_remembers_across_batches_and_forgets_between_episodes(cell, rng):
    env = Environment("Counter-v0")
    policy = RecurrentPolicy(env.spec, PolicySettings(cell=cell, cell_size=4, output_scale=1))
    params, stream = policy.init(rng), SegmentStream(env, policy, copies=5, steps=7)
    first, second = (one_task(stream.sample(params, rng).batch) for _ in range(2))
    means = action_distribution(policy, tf.nest.map_structure(tf.constant, params), second)["mean"]
    np.testing.assert_allclose(means, second.extras["mean"], atol=1e-5)
    both = tf.nest.map_structure(lambda *x: np.concatenate(x, 1), first, second)
    for row in range(5):
        state = None
        for time in range(14):
            features, state = policy.remember(params, both.observations[[row], time], state)
            wanted = policy.distribution(params, features)["mean"][0]
            assert both.extras["mean"][row, time] == pytest.approx(wanted, abs=1e-5)
            state = None if both.terminated[row, time] or both.truncated[row, time] else state


def test_the_recurrent_fisher_product_is_the_curvature_of_the_kl(rng):
    env = Environment("Counter-v0")
    policy = RecurrentPolicy(env.spec, PolicySettings(cell="gru", cell_size=4, output_scale=1))
    params, algo = policy.init(rng), TRPO(policy)
    batch = one_task(
        SampleProcessor().process(Sampler(env, policy).sample(repeat(params, 1), 1, 9, rng))
    )
    way = {k: rng.standard_normal(x.shape, np.float32) for k, x in policy.trainable(params).items()}
    params, way = tf.nest.map_structure(tf.constant, (params, way))
    kls = [
        algo.objective(batch, params | {k: params[k] + step * x for k, x in way.items()})[1]["KL"]
        for step in (0.002, -0.002)
    ]
    assert dot(algo.fisher_product(batch, params, way), way) == pytest.approx(
        float(sum(kls)) / 0.002**2, rel=0.02
    )


@pytest.mark.parametrize("transform", ["exp", "softplus"])
@pytest.mark.parametrize("std", ["learned", "constant", "state"])
def test_a_deviation_starts_as_set_keeps_its_floor_and_varies_as_asked(std, transform, rng):
    settings = PolicySettings(std=std, std_transform=transform, init_log_std=0.5, min_log_std=-2)
    policy, obs = GaussianMLPPolicy(make_spec(), settings), rng.standard_normal((50, 3), np.float32)
    params = policy.init(rng)
    normal = policy.distribution(params, obs)
    np.testing.assert_allclose(normal["log_std"], 0.5, atol=0.05)
    assert np.abs(normal["mean"]).max() < 0.05
    assert (np.ptp(normal["log_std"]) > 0) == (std == "state")
    assert ("log_std" in policy.trainable(params)) == (std == "learned")
    for raw, wanted in [(-200, -2), (0, {"exp": 0, "softplus": np.log(np.log(2))}[transform])]:
        moved = params | {"log_std": np.full(2, raw, np.float32)}
        for space in (np, xp):
            np.testing.assert_allclose(
                policy.distribution(moved, obs, space)["log_std"], wanted, atol=0.05
            )


def test_a_squashed_sample_has_the_density_that_is_claimed(rng):
    normal = {"mean": np.float32([0.3]), "log_std": np.float32([-0.2])}
    noise = np.sort(rng.standard_normal((200_000, 1), np.float32), axis=0)
    actions, log_density = map(np.array, distributions.squashed_sample(normal, noise))
    for point in (-0.7, 0.1, 0.9):
        near = np.abs(actions[:, 0] - point) < 0.02
        assert np.exp(log_density[near]).mean() == pytest.approx(near.mean() / 0.04, rel=0.06)


def test_logged_entropy_and_perplexity_worked_out_by_hand(rng):
    even = CategoricalMLPPolicy(DISCRETE, PolicySettings(output_scale=0))
    assert exploration(random_batch(even, even.init(rng), rng))["Perplexity"] == pytest.approx(3)
    unit = GaussianMLPPolicy(make_spec(), PolicySettings(init_log_std=0))
    logged = exploration(random_batch(unit, unit.init(rng), rng))
    assert (logged["Entropy"], logged["PolicyStd"]) == pytest.approx((1 + np.log(2 * np.pi), 1))
