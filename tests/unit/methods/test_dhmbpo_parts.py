"""DHMBPO's return and its gradient, its critics, and its check of the model."""

import numpy as np
import pytest
import tensorflow as tf

import meta_mb
from meta_mb import DHMBPO, DynamicsEnsemble, GaussianMLPPolicy, Trajectories
from meta_mb.algos import Update
from meta_mb.core import METHODS
from meta_mb.core.settings import ModelSettings, PolicySettings
from meta_mb.dynamics.termination import TerminationClassifier
from meta_mb.methods.dhmbpo.algo import Rollout, expanded_value
from meta_mb.methods.dhmbpo.averaging import ACTOR
from meta_mb.methods.dhmbpo.config import DHMBPORunSettings, DHMBPOSettings
from meta_mb.methods.dhmbpo.critics import value_bounds
from meta_mb.methods.dhmbpo.model_check import CheckedFitStage, short_returns
from meta_mb.methods.dhmbpo.trainer import DoubleHorizonStage
from meta_mb.stages.channels import EPISODES, POLICY
from meta_mb.stages.fit import FitStage
from meta_mb.trainers.notes import warm_up_notes
from meta_mb.workers import Report
from support import dot, make_spec, slope
from toy_models import Strides

SQUASHED = PolicySettings(hidden_sizes=(4,), squash=True, output_scale=1)
SMALL = DHMBPOSettings(horizon=3, critics=3, hidden_sizes=(4,), discount=0.5, action_values=True)
SMALL_MODEL = ModelSettings(members=2, hidden_sizes=(8,), termination_sizes=(), state_margin=9)


def built(model, rng, spec=None):
    algo = DHMBPO(GaussianMLPPolicy(spec or make_spec(2, 1), SQUASHED), model, SMALL)
    return algo, algo.first_params(rng) | {"value_bounds": np.float32([0, 20])}


def two_steps(continues):
    log_likelihoods, rewards = np.float32([[1], [-2], [4]]), np.float32([[1], [3]])
    obs, actions = np.zeros((3, 1, 2), np.float32), np.zeros((3, 1, 1), np.float32)
    return Rollout(obs, actions, log_likelihoods, rewards, np.float32([continues]).T, None, None)


def return_and_gradient(algo, params, model, obs, noise):
    weights = {name: tf.constant(x) for name, x in algo.policy.trainable(params).items()}
    with tf.GradientTape() as tape:
        tape.watch(weights)
        rollout = algo.training_rollout(params | weights, model, tf.constant(obs), noise)
        total = tf.reduce_sum(algo.soft_return(params, rollout, 0.1))
    return rollout, tape.gradient(total, weights)


@pytest.mark.parametrize(
    ("continues", "wanted"),
    [
        ([1, 1], 1 + 0.5 * (1 + 3 + 0.5 * (10 - 2))),
        ([1, 0], 1 + 0.5 * (1 + 3)),
        ([0, 1], 1),
        ([0.5, 0.25], 1 + 0.25 * (1 + 3 + 0.125 * (10 - 2))),
    ],
)
def test_what_follows_a_step_counts_by_the_probability_of_going_on(continues, wanted):
    assert expanded_value(two_steps(continues), 10, 0.5, 0.5) == pytest.approx(wanted)


def test_the_actor_takes_the_critics_mean_and_they_take_the_least_within_the_bounds(rng):
    algo, params = built(Strides(), rng)
    rollout, before = two_steps([1, 1]), 1 + 0.5 * (1 + 3 + 0.5 * -2)

    def valuing(*outputs):  # an output of −1 is worth 0, and 1 is worth 20
        return params | {"critic_b1": np.float32([outputs]).T}

    mean = algo.soft_return(valuing(-0.6, 0.2, 1), rollout, 0.5)
    np.testing.assert_allclose(mean, before + 12 / 4 - 0.5)
    for outputs, least in [((-0.6, 0.2, 1), 4), ((2, 3, 4), 20), ((-5, 0, 0), 0)]:
        target = algo.td_targets(valuing(*outputs), rollout, 0.5)
        np.testing.assert_allclose(target, before + least / 4, rtol=1e-6)


def test_the_target_is_any_two_different_critics(rng):
    algo, params = built(Strides(), rng)
    params["critic_b1"] = np.arange(3)
    pairs = {
        tuple(algo.critics.random_pair(params, [0, n])["critic_b1"].numpy()) for n in range(40)
    }
    assert pairs == {(a, b) for a in range(3) for b in range(3) if a != b}


def test_the_bounds_allow_for_a_rare_reward_and_for_termination():
    rewards = np.float32([5] * 100 + [7] * 98 + [107, -999])
    bounds = [value_bounds(rewards, 1, rewards > 0, 0.9, ends) for ends in (False, True)]
    np.testing.assert_allclose(bounds, [[5 + 9 * 5, 107 + 9 * 7], [0, 107 + 9 * 7]], rtol=1e-6)


def test_the_bounds_count_a_terminal_reward_as_one_that_does_not_recur():
    rewards, continues = np.float32([[-1] * 90 + [100] * 10, [1] * 90 + [0] * 10])
    bounds = value_bounds(rewards, continues, continues >= 0, 0.9, True)
    np.testing.assert_allclose(bounds, [-1 - 9, 100 + 0.9 * 100], rtol=1e-6)


def test_each_row_meets_the_members_in_turn_and_a_rule_ends_it_for_certain(rng):
    algo, params = built(model := Strides(), rng)
    starts, noise = np.float32([[4, 0], [4, 0], [0, 0]]), np.zeros((4, 3, 3), np.float32)
    rollout = algo.training_rollout(params, model.init(rng), starts, noise)
    np.testing.assert_equal(rollout.rewards.numpy().T, [[5, 8, 10], [6, 7, 10], [3, 5, 6]])
    np.testing.assert_equal(rollout.continues.numpy().T, [[1, 0, 0], [1, 0, 0], [1, 1, 1]])
    assert rollout.alive.numpy().T.tolist() == [[True, True, False]] * 2 + [[True] * 3]


def test_the_gradient_through_dynamics_history_and_termination_matches_finite_differences(rng):
    spec = make_spec(2, 1).with_history(1)
    algo, params = built(model := DynamicsEnsemble(spec, SMALL_MODEL), rng, spec)
    params["critic_w1"] = rng.normal(0, 0.1, (3, 4, 1)).astype(np.float32)
    obs, next_obs = rng.standard_normal((2, 8, 6), np.float32)
    data = {"observations": obs, "next_observations": next_obs, "actions": obs[:, :1]}
    data |= {"rewards": obs[:, 1], "terminated": np.arange(8) < 4}
    members = model.with_statistics(model.init(rng), data)
    noise = rng.standard_normal((4, 8, 7), np.float32)
    rollout, gradient = return_and_gradient(algo, params, members, obs, noise)

    def total(params, **fixed):
        params = {name: np.float32(x) for name, x in params.items()}
        moved = algo.training_rollout(params, members, obs, noise)._replace(**fixed)
        return np.sum(algo.soft_return(params, moved, 0.1), dtype=float)

    direction = {name: rng.standard_normal(x.shape) for name, x in gradient.items()}
    found = pytest.approx(dot(gradient, direction), rel=0.01)
    assert slope(total, params, direction, 1e-3) == found
    assert slope(lambda x: total(x, continues=rollout.continues), params, direction, 1e-3) != found
    np.testing.assert_allclose(rollout.observations[1:, :, 4], rollout.actions[:-1, :, 0])


def test_a_row_whose_given_reward_is_nan_is_marked_and_spoils_no_gradient(rng):
    def root(obs, action, next_obs, xp):
        return xp.sqrt(obs[..., 0] * (1 + xp.square(action[..., 0])))

    model = DynamicsEnsemble(make_spec(2, 1, reward=root), SMALL_MODEL)
    obs, noise = np.float32([[1, 0], [-1, 0]]), np.ones((4, 2, 3), np.float32)
    rollout, gradient = return_and_gradient(*built(model, rng), model.init(rng), obs, noise)
    assert rollout.sound.numpy().tolist() == [True, False]
    assert all(np.isfinite(x).all() and np.any(x) for x in gradient.values())


def segment(rewards, terminated=(), truncated=()):
    steps, obs = np.arange(len(rewards))[None, None], np.zeros((1, 1, len(rewards), 2))
    ends = np.isin(steps, terminated), np.isin(steps, truncated)
    return Trajectories(obs, obs, np.float32([[rewards]]), obs, *ends, steps >= 0, {"sample": obs})


def test_a_short_real_return_ends_with_its_episode():
    returns, lengths = short_returns(segment([1, 2, 4, 8, 16, 32, 64], [1], [5]), 3)
    assert returns.tolist() == [3, 2, 28, 56, 48, 32, 64]
    assert lengths.tolist() == [3, 3, 3, 3, 2, 1, 1]


class Promising:
    """A sampler in which every step earns 2."""

    model, horizon = Strides(), 1

    def sample(self, policy, model, starts, rng):
        return segment([0])._replace(rewards=np.full((*starts.shape[:2], 1), 2))


def test_three_wrong_promises_in_a_row_give_one_warning(monkeypatch, recwarn):
    monkeypatch.setattr(FitStage, "step", lambda stage, inbox: Report())
    stage = CheckedFitStage(Promising(), DHMBPORunSettings())
    stage._learner.buffer.add({"rewards": np.float32([0, 2]), "terminated": np.zeros(2)})
    stage._epochs, counts = 1, []
    for reward in (1, 1, 1.9, 1, 1, 1, 1):
        report = stage.step({EPISODES: [segment([reward]).to_tree()], ACTOR: {}})
        counts.append(len(recwarn))
    assert report.samples == {"ImaginedShortReturn": 2, "RealShortReturn": 1}
    assert counts == [0, 0, 0, 0, 0, 1, 1]
    assert "earns 2 in the model and 1 in reality" in str(recwarn[0].message)


def test_a_terminal_bonus_widens_the_tolerance_once_and_not_at_every_step():
    stage = CheckedFitStage(Promising(), DHMBPORunSettings())
    stored = {"rewards": np.float32([-1, 100, 1, -100]), "terminated": np.float32([0, 1, 0, 1])}
    stage._learner.buffer.add(stored)
    assert stage._return_spread(segment([1]), steps=20) == pytest.approx(20 * 1 + 100)


@pytest.mark.parametrize(
    ("changes", "lines"),
    [({}, 1), ({"total_steps": 2500}, 2), ({"total_steps": 2500, "data": "log.npz"}, 0)],
)
def test_a_run_tells_of_its_warm_up_and_of_a_budget_below_it(changes, lines):
    notes = warm_up_notes(DHMBPORunSettings().merged(changes))
    starts = ["The first 3000 real steps explore", "The run ends before that"][:lines]
    assert all(x.startswith(start) for x, start in zip(notes, starts, strict=True))


@pytest.mark.parametrize(
    ("horizon", "preset", "changes", "wanted"),
    [
        (1000, None, {}, (0.995, 3000, 500)),
        (200, None, {}, (0.975, 600, 100)),
        (20, None, {"replay": {"warm_up": 7}}, (0.95, 7, 100)),
        (200, "paper", {}, (0.995, 5000, 1000)),
    ],
)
def test_defaults_follow_the_episodes_length(horizon, preset, changes, wanted):
    with meta_mb.Environment("Slider-v0", horizon=horizon) as env:
        asked = METHODS["dhmbpo"].defaults(env.spec, preset).merged(changes)
        settings = meta_mb.DHMBPOTrainer(env, asked).settings
    assert (settings.algo.discount, settings.replay.warm_up, settings.sampling.segment) == wanted


@pytest.mark.parametrize(
    ("env", "model", "wanted"),
    [
        ("Walker2d-v5", {}, (-0.5, False, "log")),
        ("Ant-v5", {}, (-1, True, "mean")),
        ("Ant-v5", {"loss": "log"}, (-1, False, "log")),
        ("Ant-v5", {"probabilistic": False}, (-1, False, "log")),
    ],
)
def test_many_actions_get_less_entropy_and_a_probabilistic_model(env, model, wanted):
    with meta_mb.Environment(env) as built:
        settings = meta_mb.DHMBPOTrainer(
            built, DHMBPORunSettings().merged({"model": model})
        ).settings
    model = settings.model
    assert (settings.algo.target_entropy, model.probabilistic, model.loss) == wanted


class Counting(DHMBPO):
    """Each call adds 1 to every weight of the policy."""

    def update(self, params, state, batch, rng):
        return Update(
            params | {k: x + 1 for k, x in self.policy.trainable(params).items()}, state, {}
        )


@pytest.mark.parametrize(("span", "wanted"), [(1, 30), (40, 29), (2000, 30 - 20 / 11)])
def test_the_policy_is_a_moving_average_of_the_actor(monkeypatch, span, wanted):
    """A rate of ½ lags by 1. One of 10/n lags by (n − 10)/11 after n calls."""
    settings = DHMBPORunSettings().merged({"algo": {"averaged_updates": span}})
    algo = Counting(GaussianMLPPolicy(make_spec(2, 1), SQUASHED), Strides(), SMALL)
    stage = DoubleHorizonStage(None, algo, settings)
    monkeypatch.setattr(stage, "_distribution_rollouts", lambda rng: np.zeros((1, 2)))
    stage._store(segment([1, 2]))
    stage._model = {}
    for _ in range(30):
        stage._update()
    assert stage.opening()[ACTOR]["b0"] == pytest.approx(30)
    assert stage.opening()[POLICY]["b0"] == pytest.approx(wanted, abs=0.01)


def test_the_default_critics_ignore_the_action(rng):
    algo = DHMBPO(GaussianMLPPolicy(make_spec(2, 1), SQUASHED), Strides())
    params = algo.first_params(rng) | {"value_bounds": np.float32([0, 20])}
    params["critic_w3"] += 1
    obs, actions = np.float32([[1, 2], [1, 2], [2, 1]]), np.float32([[1], [-1], [1]])
    values = algo.critics(params, obs, actions).numpy()[0]
    assert values[0] == values[1] != values[2]


@pytest.mark.parametrize(("steepness", "width"), [(10, 1), (400, 20)])
def test_a_sharp_termination_keeps_its_value_and_gets_a_wider_gradient(steepness, width):
    classifier = TerminationClassifier(1, ModelSettings(termination_sizes=()))
    params = {"end_w0": [[steepness]], "end_b0": [0], "end_mean": [0], "end_scale": [1]}
    params = {name: np.float32(x) for name, x in (params | {"end_weight": [1]}).items()}
    obs = tf.constant([[0.0], [-2.0]])  # the logits' mean magnitude is the steepness
    with tf.GradientTape() as tape:
        tape.watch(obs)
        probabilities = classifier.probability(params, obs)
    np.testing.assert_allclose(probabilities, [0.5, 0], atol=1e-6)
    assert tape.gradient(probabilities, obs).numpy()[0, 0] == pytest.approx(steepness / width / 4)


def test_the_learning_rates_halve_and_then_fall_to_a_fifth(rng):
    decay = built(Strides(), rng)[0].rate_decay(np.float32([0, 15_000, 45_000, 1e6]))
    np.testing.assert_allclose(decay, [1, 0.5, 0.25, 0.2])


@pytest.mark.parametrize(("first", "floor", "last"), [(0.1, 0.02, 0.02), (0.01, 0.02, 0.01)])
def test_the_temperature_stops_at_its_floor(first, floor, last, rng):
    changes = {"temperature": first, "min_temperature": floor, "temperature_rate": 1, "horizon": 1}
    spec = make_spec(2, 1)
    model, policy = DynamicsEnsemble(spec, SMALL_MODEL), GaussianMLPPolicy(spec, SQUASHED)
    algo = DHMBPO(policy, model, SMALL.merged(changes | {"target_entropy": -100}))
    params, starts = algo.first_params(rng), np.zeros((5, 4, 2), np.float32)
    batch = {"observations": starts, "model": model.init(rng), "terminates": False}
    update = algo.update(params, algo.init(params), batch | {"reward_scale": 1.0}, rng)
    assert update.metrics["Temperature"] == pytest.approx(last)
