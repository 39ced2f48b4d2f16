"""Categorical and recurrent policies."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf

from meta_mb import TRPO, CategoricalMLPPolicy, Environment, RecurrentPolicy, Sampler, UserError
from meta_mb.algos.objectives import action_distribution
from meta_mb.core.arrays import repeat
from meta_mb.core.settings import PolicySettings
from meta_mb.networks.cells import Cell
from meta_mb.ops import distributions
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
        state = cell(params, steps[:, time], state)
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


def test_trpo_refuses_a_recurrent_policy():
    with pytest.raises(UserError, match="without memory"):
        TRPO(RecurrentPolicy(make_spec(), PolicySettings(cell="gru")))
