"""The options of on-policy updates: minibatches, schedules, entropy and value functions."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf

import meta_mb
from meta_mb import VPG, GaussianMLPPolicy, SampleProcessor
from meta_mb.baselines.neural import NeuralBaseline
from meta_mb.core.settings import (
    AdamSettings,
    AdvantageSettings,
    PolicySettings,
    ValueSettings,
    VPGSettings,
)
from meta_mb.optimizers.minibatch import MinibatchOptimizer
from support import make_spec, random_batch


@pytest.mark.parametrize(
    ("schedule", "shares"),
    [("constant", [1, 1, 1, 1]), ("linear", [1, 0.8, 0.2, 0.2]), ("cosine", [1, 0.8828, 0.2, 0.2])],
)
def test_schedules_worked_out_by_hand(schedule, shares):
    settings = AdamSettings(2, schedule, schedule_steps=100, final_rate_share=0.2)
    assert [settings.rate_at(x) / 2 for x in (0, 25, 100, 999)] == pytest.approx(shares, abs=1e-4)


@pytest.mark.parametrize("whole_rows", [False, True])
def test_each_epoch_meets_every_valid_step_once(whole_rows, rng):
    # Each step has a weight of its own, which RMSProp moves only in a minibatch that holds it.
    valid = np.arange(4) < np.array([[4], [0], [4], [4], [4]])[None]
    numbers = np.arange(20).reshape(1, 5, 4)

    def objective(batch, params):
        return tf.reduce_sum(params["x"] * tf.one_hot(batch, 20)), {}

    descent = MinibatchOptimizer(objective, dict, AdamSettings(momentum=0), 3, 8, whole_rows)
    params = {"x": np.zeros(20, np.float32)}
    _, state, _ = descent.run(params, descent.init(params), numbers, 16, valid, rng)
    assert (state["adam"]["steps"], state["seen"]) == (6, 16)
    np.testing.assert_allclose(state["adam"]["second"]["x"] / 0.001, 3 * valid.ravel(), atol=0.02)


def test_a_long_gradient_is_scaled_down(rng):
    def objective(batch, params):
        return tf.reduce_sum(params["x"] * batch), {}

    descent, params = (
        MinibatchOptimizer(objective, dict, AdamSettings(max_gradient_norm=1)),
        {"x": np.zeros(2, np.float32)},
    )
    _, state, _ = descent.run(params, descent.init(params), np.float32([[30, 40]]), 1, None, rng)
    np.testing.assert_allclose(state["adam"]["first"]["x"], [0.06, 0.08], rtol=1e-5)


def test_the_entropy_bonus_widens_the_policy(rng):
    policy = GaussianMLPPolicy(make_spec())
    params = policy.init(rng)
    batch = random_batch(policy, params, rng)
    batch.extras["advantages"][:] = 0
    gradient, _ = VPG(policy, VPGSettings(entropy_weight=0.3)).gradient(batch, params)
    np.testing.assert_allclose(gradient["log_std"], -0.3, rtol=1e-5)


def test_the_barrier_lifts_an_action_whose_chance_has_vanished(rng):
    spec = dataclasses.replace(make_spec(actions=1), discrete=True)
    policy = meta_mb.CategoricalMLPPolicy(spec, PolicySettings(hidden_sizes=()))
    params = policy.init(rng)
    params |= {"w0": 0 * params["w0"], "b0": np.float32([0, 0, -30])}
    batch = random_batch(policy, params, rng)
    batch.extras["advantages"][:] = 0
    gradient, _ = VPG(policy, VPGSettings(barrier_weight=0.3)).gradient(batch, params)
    np.testing.assert_allclose(gradient["b0"], 0.3 * (np.array([0.5, 0.5, 0]) - 1 / 3), rtol=1e-4)


def test_advantages_from_a_neural_value_worked_out_by_hand(rng):
    policy = GaussianMLPPolicy(make_spec(), PolicySettings(hidden_sizes=()))
    params, baseline = policy.init(rng), NeuralBaseline(policy, ValueSettings(kind="head"))
    batch = random_batch(policy, params, rng, rows=9)
    params |= {"value_w0": np.float32([[1], [0], [0]]), "value_b0": np.float32([2])}
    processor = SampleProcessor(AdvantageSettings(0.5, 0, False), baseline)
    extras = processor.process(batch, params, reward_scale=np.float32([4])).extras
    wanted = batch.rewards / 4 + 0.5 * ~batch.terminated * (batch.next_observations[..., 0] + 2)
    np.testing.assert_allclose(extras["targets"][batch.valid], wanted[batch.valid], atol=1e-5)
    wanted -= batch.observations[..., 0] + 2
    np.testing.assert_allclose(extras["advantages"][batch.valid], wanted[batch.valid], atol=1e-5)
