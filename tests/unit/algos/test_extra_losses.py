"""A loss of the user's own, in each kind of update."""

import numpy as np
import pytest
import tensorflow as tf

import meta_mb
from meta_mb import UserError
from meta_mb.core.arrays import take
from meta_mb.core.settings import ModelSettings, PolicySettings, PPOSettings, SACSettings
from meta_mb.dynamics.stock import build_model
from meta_mb.ops.extra_loss import ExtraLoss
from support import dot, make_spec, one_task, random_batch, slope, with_padding

SMALL = PolicySettings(hidden_sizes=(4,))


def checked(batch):
    rows = batch.valid.shape[0]
    columns = batch.observations, batch.actions, batch.rewards, batch.next_observations
    assert [x.shape for x in columns] == [(rows, 3), (rows, 2), (rows,), (rows, 3)]
    assert {x.dtype for x in columns} == {tf.float32}
    return batch


def off_target(batch, policy):
    return checked(batch).mean(tf.square(policy.distribution["mean"] - 0.5))


@pytest.mark.parametrize("minibatch_size", [None, 4])
def test_it_steers_a_policy_gradient_and_ignores_the_padding(minibatch_size, rng):
    policy = meta_mb.GaussianMLPPolicy(make_spec(), SMALL)
    algo = meta_mb.PPO(
        policy, PPOSettings(learning_rate=0.03, epochs=6, minibatch_size=minibatch_size)
    )
    algo.extra_loss, params = ExtraLoss(off_target, 100), policy.init(rng)
    batch = with_padding(random_batch(policy, params, rng, tasks=1, dtype=np.float32), 2)
    batch = batch._replace(rewards=np.float64(batch.rewards))
    update = algo.update(params, algo.init(params), batch, rng)
    means = policy.distribution(update.params, batch.observations[batch.valid])["mean"]
    assert update.metrics["ExtraLoss"] == pytest.approx(np.mean((means - 0.5) ** 2), rel=1e-4)
    assert update.metrics["ExtraLoss"] < 0.15  # it begins at 0.25


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda batch, policy: batch.mean(batch.actions**2), "has no gradient"),
        (lambda batch, policy: policy.distribution["logits"], "has mean and log_std"),
        (lambda batch, policy: policy.unadapted.weights, "only a meta-update"),
        (lambda batch, policy: batch.rewards.numpy(), "no NumPy arrays"),
        (lambda batch: 0, r"called with \(batch, outputs\)"),
    ],
)
def test_a_common_mistake_is_named(function, message, rng):
    policy = meta_mb.GaussianMLPPolicy(make_spec(), SMALL)
    algo, params = meta_mb.PPO(policy, PPOSettings()), policy.init(rng)
    algo.extra_loss = ExtraLoss(function)
    batch = random_batch(policy, params, rng, tasks=1, dtype=np.float32)
    with pytest.raises(UserError, match=message):
        algo.update(params, algo.init(params), batch, rng)


@pytest.mark.parametrize(
    "function",
    [
        lambda batch, policy: batch.mean(policy.at(batch.next_observations)["mean"]),
        lambda batch, policy: tf.add_n([tf.reduce_sum(x**2) for x in policy.weights.values()]),
    ],
)
def test_a_gradient_may_come_through_other_inputs_or_the_weights(function, rng):
    policy = meta_mb.GaussianMLPPolicy(make_spec(), SMALL)
    algo, params = meta_mb.PPO(policy, PPOSettings()), policy.init(rng)
    batch, losses = random_batch(policy, params, rng, tasks=1, dtype=np.float32), []
    algo.extra_loss, state = ExtraLoss(function, 100), algo.init(params)
    for _ in range(2):
        update = algo.update(params, state, batch, rng)
        params, state = update.params, update.state
        losses.append(update.metrics["ExtraLoss"])
    assert losses[1] < losses[0]


def test_a_second_loss_does_not_replace_the_first():
    with pytest.raises(UserError, match="Call with_loss once"):
        meta_mb.with_loss(meta_mb.with_loss("ppo", policy=off_target), policy=off_target)


def test_its_gradient_goes_through_the_inner_step(rng):
    def move(batch, policy):
        before = policy.unadapted.distribution["mean"]
        return checked(batch).mean(tf.square(policy.distribution["mean"] - before))

    policy = meta_mb.GaussianMLPPolicy(make_spec(), SMALL)
    algo, params = meta_mb.VPGMAML(meta_mb.Adaptation(policy)), policy.init(rng)
    algo.extra_loss = ExtraLoss(move, 50)
    batches = one_task([random_batch(policy, params, rng, tasks=1) for _ in range(2)])

    def extra(at):
        at = {name: tf.cast(x, tf.float32) for name, x in at.items()}
        return algo.total_objective(batches, at)[0] - algo.objective(batches, at)[0]

    weights = {name: tf.constant(x) for name, x in policy.trainable(params).items()}
    with tf.GradientTape() as tape:
        tape.watch(weights)
        loss = extra(params | weights)
    direction = {name: rng.standard_normal(x.shape) for name, x in weights.items()}
    expected = float(slope(extra, params, direction, 1e-3))
    assert abs(expected) > 0.1
    assert dot(tape.gradient(loss, weights), direction) == pytest.approx(expected, rel=0.02)


def test_it_steers_the_soft_actor_unless_the_schedule_has_ended(rng):
    policy = meta_mb.GaussianMLPPolicy(make_spec(), SMALL.merged({"squash": True}))
    algo = meta_mb.SAC(policy, SACSettings(hidden_sizes=(4,), learning_rate=0.03))
    algo.extra_loss, params = ExtraLoss(off_target, 100), algo.first_params(rng)
    obs, ones = rng.standard_normal((40, 8, 3)), np.ones((40, 8), np.float32)
    batch = {"observations": obs, "next_observations": obs, "reward_scale": np.ones(1, np.float32)}
    batch |= {"actions": np.zeros((40, 8, 2), np.float32)}
    batch |= dict.fromkeys(("rewards", "discounts", "weights"), ones)
    moved = algo.update(params, algo.init(params), batch, rng).params
    assert policy.distribution(moved, obs)["mean"].mean() == pytest.approx(0.5, abs=0.1)
    still = algo.update(params, algo.init(params), batch | {"rate_factor": 0}, rng).params
    np.testing.assert_equal(still, params)


@pytest.mark.parametrize("cell", ["none", "gru"])
def test_a_models_loss_gets_its_predictions_in_the_environments_units(cell, rng):
    model = build_model(make_spec(), ModelSettings(hidden_sizes=(4,), cell=cell, window=2))
    shape = (6,) if cell == "none" else (6, 2)
    obs = 50 + np.float32(rng.standard_normal((*shape, 3)))
    data = {"observations": obs, "next_observations": obs + 7, "actions": obs[..., :2]}
    data |= dict.fromkeys(("rewards", "terminated", "begins"), np.zeros(shape, np.float32))
    flat = {name: x.reshape(-1, *x.shape[len(shape) :]) for name, x in data.items()}
    params = take(model.with_statistics(model.init(rng), flat), 0)
    data["scored"] = np.ones(shape, bool)
    params, data = tf.nest.map_structure(tf.constant, (params, data))
    plain = model.loss(params, data)
    model.extra_loss = ExtraLoss(
        lambda x, y: checked(x).mean(y.next_observations - x.observations), 2
    )
    assert float(model.loss(params, data) - plain) == pytest.approx(2 * 7, abs=0.01)
    assert float(model.logged(params, data, np.ones(6, bool))["ExtraModelLoss"]) == pytest.approx(
        7, abs=0.01
    )


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda batch, _: batch.rewards, r"not a float32 of shape \(15,\)"),
        (lambda batch, _: None, "not a NoneType"),
        (lambda batch, _: batch.mean(batch.rewards[:2]), "a row for each of the 15 steps"),
    ],
)
def test_a_wrong_result_is_named(loss, message, rng):
    policy = meta_mb.GaussianMLPPolicy(make_spec(), SMALL)
    algo, params = meta_mb.PPO(policy), policy.init(rng)
    algo.extra_loss = ExtraLoss(loss)
    with pytest.raises(UserError, match=message):
        algo.evaluate(random_batch(policy, params, rng), params)
