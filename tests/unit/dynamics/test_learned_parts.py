"""Models that learn the reward, termination or a memory."""

import numpy as np
import pytest
import tensorflow as tf

from meta_mb import UserError
from meta_mb.core.arrays import take
from meta_mb.core.rules import disagreement
from meta_mb.core.settings import ModelSettings
from meta_mb.dynamics.context import ContextLearner
from meta_mb.dynamics.learner import EnsembleLearner
from meta_mb.dynamics.open_loop import open_loop
from meta_mb.dynamics.stock import build_model
from meta_mb.networks.terminal_reward import ordinary_rewards, terminal_reward_statistics
from support import make_spec

SMALL = ModelSettings(members=2, hidden_sizes=(32,), learning_rate=0.01)


def fitted(data, rng, **changes):
    settings = SMALL.merged(changes)
    learner = EnsembleLearner(build_model(make_spec(1, 1), settings), settings, rng)
    learner.add(data, rng)
    while learner.active.any():
        error = learner.epoch(rng)["ModelHoldoutError"]
    return learner, error


def test_reward_and_termination_are_learned(rng):
    obs, actions = rng.uniform(-1, 1, (2, 3000, 1))
    data = {"observations": obs, "actions": actions, "next_observations": obs + actions}
    data |= {"rewards": 500 - 100 * obs[:, 0] ** 2, "terminated": (obs + actions)[:, 0] > 1.5}
    learner, _ = fitted(data, rng)
    states, pushes = np.float32([[[[0], [0.5], [0.9], [0.9]]] * 2, [[[0], [0], [0.4], [0.8]]] * 2])
    _, rewards, ends = learner.model.step(learner.params, states, pushes, 0 * states)
    np.testing.assert_allclose(rewards, [[500, 475, 419, 419]] * 2, atol=4)
    assert ends.numpy().tolist() == [[False, False, False, True]] * 2
    unending = learner.model.with_statistics(learner.params, data | {"terminated": np.zeros(3000)})
    assert not np.any(learner.model.step(unending, states, pushes, 0 * states)[2])


def test_minibatches_end_with_terminations_and_the_three_steps_before(rng):
    settings = SMALL.merged({"batch_size": 5, "terminal_rows": 3})
    learner = EnsembleLearner(build_model(make_spec(1, 1), settings), settings, rng)
    data = dict.fromkeys(["observations", "actions", "next_observations"], np.zeros((100, 1)))
    learner.add(data | {"rewards": np.zeros(100), "terminated": np.arange(100) % 50 == 9}, rng)
    rows = learner._minibatches(0, rng)
    assert len(np.unique(rows[:, :5])) > 80
    assert np.unique(rows[:, 5:]).tolist() == [6, 7, 8, 9, 56, 57, 58, 59]


@pytest.mark.parametrize(
    ("kind", "every", "share"),
    [
        (EnsembleLearner, 500, 0.1),
        (EnsembleLearner, 20, 0.1),
        (EnsembleLearner, 4, 0.25),
        (ContextLearner, 100, 0.1),
    ],
)
def test_sparse_rewards_make_up_a_tenth_of_the_minibatches(kind, every, share, rng):
    changes = {"reward_share": 0.3, "recent_share": 0, "context_size": int(kind is ContextLearner)}
    settings = SMALL.merged(changes)
    learner = kind(build_model(make_spec(1, 1), settings), settings, rng)
    data = dict.fromkeys(["observations", "actions", "next_observations"], np.zeros((5000, 1)))
    data |= dict.fromkeys(["terminated", "truncated"], np.zeros(5000))
    earned = np.arange(5000) % every == 0
    learner.add(data | {"rewards": earned - 1.0}, rng)
    drawn = earned[learner._minibatches(0, rng)]
    assert drawn.mean() == pytest.approx(share, abs=0.01)
    assert drawn[:, 64:].mean() == pytest.approx(1 / every, abs=0.01)


def test_constant_outputs_do_not_flatter_the_held_out_error(rng):
    obs, noise = np.zeros((3000, 1)), rng.standard_normal(3000)
    data = dict.fromkeys(["observations", "actions", "next_observations"], obs)
    data |= {"rewards": noise, "terminated": obs[:, 0]}
    _, error = fitted(data, rng, loss="log", probabilistic=False, max_epochs=1)
    assert error == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    ("changes", "wanted"),
    [
        ({}, [2 * 10 / 3, 2 * 1 / 3, 2 * 2 / 3]),
        ({"loss": "log"}, [2 / 10 / 3, 2 / 1 / 3, 2 / 2 / 3]),  # of log(error²)
        ({"reward_share": 0.5}, [2 * 10 / 4, 2 * 1 / 4, 2 * 2 / 2]),
        ({"reward_share": 0.2}, [2 * 10 / 3, 2 * 1 / 3, 2 * 2 / 3]),
    ],
)
def test_how_much_each_outputs_error_counts(changes, wanted, rng):
    settings = SMALL.merged({"probabilistic": False, "terminal_rows": 1} | changes)
    model = build_model(make_spec(2, 1), settings)
    params = take(model.init(rng), 0) | {"delta_scale": np.ones(3, np.float32)}
    obs, errors = np.zeros((3, 2), np.float32), tf.constant([10.0, 1.0, 2.0])
    data = {"observations": obs, "actions": obs[:, :1], "next_observations": obs}
    # The last row is for the termination classifier alone.
    data |= {"rewards": np.float32([0, 0, 99]), "terminated": obs[:, 0]}
    with tf.GradientTape() as tape:
        tape.watch(errors)
        loss = model.loss(params | {"b1": errors}, data)
    np.testing.assert_allclose(tape.gradient(loss, errors), wanted, rtol=1e-3)


def test_constant_outputs_do_not_raise_the_rewards_share(rng):
    settings = SMALL.merged({"probabilistic": False, "loss": "log", "reward_share": 0.4})
    model = build_model(make_spec(5, 1), settings)
    weights = model._output_weights(
        take(model.init(rng), 0) | {"delta_scale": np.float32([3, 0, 1, 0, 2, 5])}
    )
    np.testing.assert_allclose(weights, [0.2, 0, 0.2, 0, 0.2, 0.4], rtol=1e-6)


def test_weight_decay_shrinks_what_has_no_gradient(rng):
    rates = {"learning_rate": 0.1, "final_learning_rate": 0.1, "weight_decay": 5}
    settings = SMALL.merged(rates | {"members": 1, "epoch_steps": 2, "hidden_sizes": []})
    learner = EnsembleLearner(build_model(make_spec(1, 1), settings), settings, rng)
    data = dict.fromkeys(["observations", "actions", "next_observations"], np.zeros((20, 1)))
    learner.add(data | dict.fromkeys(["rewards", "terminated"], np.zeros(20)), rng)
    before = learner.params["w0"]
    learner.epoch(rng)
    np.testing.assert_allclose(learner.params["w0"], before / 4, rtol=1e-5)


def test_a_recurrent_model_infers_a_hidden_speed_and_forgets_it_at_a_reset(rng):
    actions = rng.uniform(-1, 1, (300, 10, 1))
    positions = np.cumsum(np.cumsum(actions, 1), 1)  # an action changes the speed
    obs = np.concatenate([0 * positions[:, :1], positions[:, :-1]], 1)
    data = {"observations": obs, "actions": actions, "next_observations": positions}
    data = {name: x.reshape(-1, 1) for name, x in data.items()}
    data |= {
        "rewards": np.zeros(3000),
        "terminated": np.zeros(3000),
        "begins": np.arange(3000) % 10 == 0,
    }
    learner, error = fitted(data, rng, cell="gru", cell_size=8, window=6, batch_size=32)
    assert error < 0.01 < 0.05 < fitted(data, rng, max_epochs=2)[1]
    predicted = open_loop(learner.model, learner.params, obs, actions, 10)
    assert np.std(predicted - positions) < 0.1 * positions.std()


def test_elites_are_the_members_with_the_least_held_out_error(rng):
    model = build_model(make_spec(1, 1), SMALL.merged({"members": 4, "elites": 2}))
    params = model.init(rng) | {"residual": np.float32([[3, 3], [1, 0], [0, 4], [1, 1]])}
    np.testing.assert_equal(model.elites(params)["w0"], params["w0"][[1, 3]])


def rightwards(obs, action, next_obs, xp):
    return next_obs[..., 0]


@pytest.mark.parametrize(
    ("rule", "agrees"),
    [
        (lambda obs, action, next_obs, xp: 1e-3 * (obs[:, 0] - 1e6), True),
        (lambda obs, action, next_obs, xp: 1e-3 * (obs[:, 0] - 1e6) - 0.01, False),
        (lambda obs, action, next_obs, xp: obs[:, 5], False),
        (lambda obs, action, next_obs, xp: obs[:, 0] * np.nan, False),
    ],
)
def test_agreement_is_tight_but_allows_for_rounded_observations(rule, agrees, rng):
    state = 1e6 + rng.uniform(0, 50, (100, 1))
    inputs = [np.float32(state)] * 3
    assert (not disagreement(rule, inputs, 1e-3 * (state[:, 0] - 1e6))) == agrees


def test_a_setting_names_a_function_or_asks_for_learning():
    spec = make_spec(reward=print)
    assert (
        build_model(spec, ModelSettings(reward=f"{__name__}:rightwards")).spec.reward is rightwards
    )
    assert build_model(spec, ModelSettings(reward="learned")).spec.reward is None
    with pytest.raises(UserError, match="auto, learned or module:name"):
        ModelSettings(terminated="learnt")


def test_a_terminal_reward_is_paid_with_the_termination_alone(rng):
    obs, actions = rng.uniform(-1, 1, (2, 3000, 1))
    side = np.trunc((obs + actions)[:, 0] / 1.7)
    data = {"observations": obs, "actions": actions, "next_observations": obs + actions}
    data |= {"rewards": 100 * side - actions[:, 0] ** 2, "terminated": side != 0}
    learner, _ = fitted(data, rng, terminal_reward=True, terminal_rows=32)
    states = np.float32([[[-0.95], [-0.7], [0], [0.7], [0.95]]] * 2)
    inputs = learner.params, states, states, 0 * states
    wanted = [[-100.9, -0.49, 0, -0.49, 99.1]] * 2
    np.testing.assert_allclose(learner.model.step(*inputs)[1], wanted, rtol=0.1, atol=1)
    border = np.float32(np.tile(np.linspace(0.7, 0.9, 200)[:, None], (2, 1, 1)))
    _, rewards, ends = learner.model.soft_step(learner.params, border, border, 0 * border)
    assert np.any((ends > 0.3) & (ends < 0.7))
    np.testing.assert_allclose(rewards, 100 * ends, atol=15)


@pytest.mark.parametrize(
    ("rewards", "terminated", "wanted"),
    [
        ([1, 2, 3, 4.5], [0, 0, 0, 1], 0),  # near enough to the others
        ([1, 2, 3, 50], [0, 0, 0, 1], 48),
        ([1, 1, 1, 0], [0, 0, 0, 1], -1),
        ([1, 2, 3, 50], [0, 0, 0, 0], 0),
        ([1, 2, 3, 50], [1, 1, 1, 1], 0),
    ],
)
def test_only_an_outlying_last_reward_is_a_terminal_reward(rewards, terminated, wanted):
    real = np.array(rewards), np.array(terminated)
    params = terminal_reward_statistics(*real) | {"bonus_weights": None}
    assert params["bonus_levels"].tolist() == [wanted] * 3
    assert (rewards - ordinary_rewards(params, *real, np)).tolist() == [0, 0, 0, wanted]


def test_a_goal_between_two_crashes_is_told_from_them(rng):
    """No linear function of the last observation gives these rewards."""
    obs, actions = rng.uniform(-1, 1, (2, 3000, 1))
    last = (obs + actions)[:, 0]
    data = {"observations": obs, "actions": actions, "next_observations": obs + actions}
    bonus = np.where(abs(last - 1.1) < 0.2, 100, -100)
    data |= {"rewards": np.where(last > 0.5, bonus, -0.1), "terminated": last > 0.5}
    learner, _ = fitted(data, rng, terminal_reward=True, terminal_rows=32)
    halves = np.float32([[[0], [0.2], [0.33], [0.55], [0.8]]] * 2)
    rewards = learner.model.step(learner.params, halves, halves, 0 * halves)[1].numpy()
    np.testing.assert_allclose(rewards[:, :2], -0.1, atol=0.01)
    np.testing.assert_allclose(rewards[:, 2:], [[-100, 100, -100]] * 2, atol=20)


@pytest.mark.parametrize(("bonus", "sees_action"), [(10, True), (0, False)])
def test_a_terminal_reward_may_be_earned_by_an_action_that_no_observation_shows(
    bonus, sees_action, rng
):
    obs, actions, next_obs = rng.uniform(-1, 1, (3, 3000, 1))
    sells = actions[:, 0] > 0.8
    data = {"observations": obs, "actions": actions, "next_observations": next_obs}
    data |= {"rewards": bonus * sells + 0.0, "terminated": sells}
    learner, _ = fitted(data, rng, terminal_reward=True)
    pushes = np.float32([[[-0.5], [0.5], [0.97]]] * 2)
    _, rewards, ends = learner.model.soft_step(learner.params, 0 * pushes, pushes, 0 * pushes)
    np.testing.assert_allclose(rewards, [[0, 0, bonus]] * 2, atol=0.5)
    assert (np.ptp(ends, axis=1) > 0.5).tolist() == [sees_action] * 2
