"""Gradients against finite differences, and updates against their promises."""

import numpy as np
import pytest
import tensorflow as tf

from meta_mb import PPO, TRPO, TRPOMAML, Adaptation, GaussianMLPPolicy, RunError
from meta_mb.core.arrays import take, to_numpy
from meta_mb.core.settings import (
    AdaptationSettings,
    PolicySettings,
    TRPOMAMLSettings,
    TRPOSettings,
)
from meta_mb.ops import distributions
from support import dot, log_likelihood, make_spec, one_task, random_batch, with_padding

POLICY = GaussianMLPPolicy(make_spec(), PolicySettings(hidden_sizes=(4,), output_scale=1))


@pytest.fixture
def params(rng):
    return {name: np.float64(x) for name, x in POLICY.init(rng).items()}


@pytest.fixture
def direction(params, rng):
    return {name: rng.standard_normal(x.shape) for name, x in POLICY.trainable(params).items()}


def batches(params, rng, count, tasks=1):
    return [random_batch(POLICY, params, rng, tasks, dtype=np.float64) for _ in range(count)]


def test_gaussian_formulas_worked_out_by_hand():
    narrow = {"mean": np.zeros(2), "log_std": np.zeros(2)}
    wide = {"mean": np.ones(2), "log_std": np.full(2, np.log(2))}
    assert float(distributions.log_likelihood(narrow, np.ones(2))) == pytest.approx(
        -1 - np.log(2 * np.pi)
    )
    assert float(distributions.kl_divergence(narrow, wide)) == pytest.approx(2 * np.log(2) - 0.5)
    assert float(distributions.entropy(narrow)) == pytest.approx(1 + np.log(2 * np.pi))


def test_the_fisher_product_is_the_curvature_of_the_kl(params, direction, rng):
    [batch], algo = batches(params, rng, 1), TRPO(POLICY)
    tensors = tf.nest.map_structure(tf.constant, (params, direction))
    product = algo.fisher_product(one_task(batch), *tensors)
    moved = params | {name: params[name] + 1e-5 * x for name, x in direction.items()}
    assert dot(product, direction) == pytest.approx(
        2 * algo.evaluate(batch, moved)[1]["KL"] / 1e-10, rel=1e-3
    )


@pytest.mark.parametrize("asked", [6, 10**9])
def test_the_fisher_matrix_takes_no_more_states_than_the_batch_has(asked, params, rng):
    [batch] = batches(params, rng, 1, tasks=2)
    states = TRPO(POLICY, TRPOSettings(fisher_samples=asked))._fisher_batch(batch)
    assert np.sum(states.valid) == min(asked, batch.valid.sum())


def test_the_exact_fisher_product_is_the_curvature_of_the_adapted_kl(params, direction, rng):
    adaptation = Adaptation(POLICY, AdaptationSettings(step_size=0.1))
    algo = TRPOMAML(adaptation, TRPOMAMLSettings(exact_fisher=True))

    def sample(each, step):
        return random_batch(POLICY, to_numpy(take(each, 0)), rng, 1, dtype=np.float64)

    data = adaptation.run(params, 1, sample).batches
    product = algo.fisher_product(
        one_task(data), *tf.nest.map_structure(tf.constant, (params, direction))
    )
    moved = params | {name: params[name] + 1e-5 * x for name, x in direction.items()}
    assert dot(product, direction) == pytest.approx(
        2 * algo.evaluate(data, moved)[1]["KL"] / 1e-10, rel=1e-3
    )


@pytest.mark.parametrize("kind", ["trpo", "ppo", "trpo-maml"])
def test_an_update_moves_every_weight_uphill_whatever_the_padding(kind, rng):
    params = POLICY.init(rng)
    plain = [random_batch(POLICY, params, rng, rows=40) for _ in range(2)]
    padded = [with_padding(batch, 3) for batch in plain]
    inner = Adaptation(POLICY, AdaptationSettings(step_size=0.001))  # both batches are unadapted
    algo = {"trpo": TRPO(POLICY), "ppo": PPO(POLICY), "trpo-maml": TRPOMAML(inner)}[kind]
    first, second = (
        algo.update(params, algo.init(params), data if kind == "trpo-maml" else data[-1], rng)
        for data in (plain, padded)
    )
    for name, old in params.items():
        assert (first.params[name] != old).any() == (name in POLICY.trainable(params))
        np.testing.assert_allclose(second.params[name], first.params[name], atol=2e-3)
    batch = plain[-1]
    ratio = np.exp(
        log_likelihood(POLICY, first.params, batch) - log_likelihood(POLICY, params, batch)
    )
    assert np.mean(((ratio - 1) * batch.extras["advantages"])[batch.valid]) > 0
    assert 0 < first.metrics["KL"] <= TRPOSettings().max_kl


def test_ppo_gains_nothing_beyond_the_clip(params, rng):
    [batch] = batches(params, rng, 1)
    moved = params | {"b1": params["b1"] + 0.3}
    ratio = np.exp(log_likelihood(POLICY, moved, batch) - log_likelihood(POLICY, params, batch))[
        batch.valid
    ]
    gains = batch.extras["advantages"][batch.valid]
    capped = np.where(gains > 0, np.minimum(ratio, 1.2), np.maximum(ratio, 0.8))
    assert (capped != ratio).any()
    assert PPO(POLICY).evaluate(batch, moved)[0] == pytest.approx(-np.mean(capped * gains))


def test_a_nan_gradient_is_named(params, rng):
    [batch] = batches(params, rng, 1)
    batch.extras["advantages"][0, 0, 0] = np.nan
    with pytest.raises(RunError, match="gradient became NaN"):
        TRPO(POLICY).gradient(batch, params)
