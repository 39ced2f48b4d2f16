"""The ensemble and its learner."""

import numpy as np
import pytest
import tensorflow as tf

from meta_mb import DynamicsEnsemble, RunError, UserError
from meta_mb.core.settings import ModelSettings
from meta_mb.dynamics.learner import EnsembleLearner
from meta_mb.dynamics.rules import compiled_rule
from support import make_spec

SPEC = make_spec(3, 1, reward=lambda obs, action, next_obs, xp: next_obs[..., 0])


def transitions(rng, count):
    """A large exact change, a small noisy one, and an entry that never changes."""
    obs, action = (
        rng.uniform(-1, 1, (count, 3)) * [100, 1, 0] + [500, 0, 7],
        rng.uniform(-1, 1, (count, 1)),
    )
    change = np.stack([20 * action[:, 0], 0.01 * rng.standard_normal(count), np.zeros(count)], 1)
    data = {"observations": obs, "actions": action, "next_observations": obs + change}
    return data | {"terminated": np.zeros(count)}


def new_learner(rng, model=DynamicsEnsemble, **changes):
    settings = ModelSettings(members=3, hidden_sizes=(32,), epoch_steps=200).merged(changes)
    return EnsembleLearner(model(SPEC, settings), settings, rng)


def fit(learner, data, rng):
    learner.add(data, rng)
    while learner.active.any():
        metrics = learner.epoch(rng)
    return metrics


def predict(learner, data, noise=0.0):
    obs, action = (np.float32([data[name]] * 3) for name in ("observations", "actions"))
    return learner.model.step(learner.params, obs, action, np.full_like(obs, noise))[0].numpy()


def test_an_epoch_in_several_calls_equals_one_in_a_single_call(monkeypatch):
    def trained():
        rng = np.random.default_rng(0)
        learner = new_learner(rng, epoch_steps=7, max_epochs=1)
        fit(learner, transitions(rng, 50), rng)
        return learner.params

    whole = trained()
    monkeypatch.setattr("meta_mb.dynamics.learner._CALL_NUMBERS", 8000)  # 3, 2 and 2 steps
    for name, x in trained().items():
        np.testing.assert_allclose(x, whole[name], atol=1e-6)


@pytest.fixture(scope="module", params=[False, True], ids=["deterministic", "probabilistic"])
def fitted(request):
    rng = np.random.default_rng(0)
    learner = new_learner(rng, probabilistic=request.param, learning_rate=0.01, state_margin=100)
    fit(learner, transitions(rng, 3000), rng)
    return learner


def test_it_learns_changes_of_any_scale_and_their_noise(fitted, rng):
    data = transitions(rng, 200)
    mean = predict(fitted, data)
    assert np.abs(mean - data["next_observations"])[..., 0].mean() < 0.3
    assert (mean[..., 2] == 7).all()
    assert (predict(fitted, data, noise=1.0) - mean)[..., 1].mean() == pytest.approx(0.01, rel=0.2)


def test_members_disagree_away_from_the_data(fitted, rng):
    near = transitions(rng, 200)
    far = near | {"actions": near["actions"] + 10}
    assert (
        predict(fitted, far)[..., 0].std(0).mean()
        > 10 * predict(fitted, near)[..., 0].std(0).mean()
    )


def test_imagined_states_stay_near_the_data_and_those_far_from_it_have_no_reward(rng):
    learner, data = new_learner(rng, state_margin=0.25), transitions(rng, 2000)
    learner.add(data, rng)
    outside = data | {"observations": data["observations"] + 50}
    np.testing.assert_allclose(predict(learner, outside)[..., 1], 1.5, atol=0.05)
    obs = np.float32([[[500, 2, 7], [500, 50, 7]]] * 3)
    rewards = learner.model.step(learner.params, obs, obs[..., :1] * 0, 0 * obs)[1]
    assert np.isnan(rewards).tolist() == [[False, True]] * 3


def test_held_out_rows_are_fixed_differ_by_member_and_are_never_trained_on(rng):
    learner = new_learner(rng, holdout_share=0.2, max_epochs=1)
    learner.add(transitions(rng, 500), rng)
    split = learner.buffer["held_out"].copy()
    learner.add(transitions(rng, 500), rng)
    np.testing.assert_equal(learner.buffer["held_out"][:500], split)
    np.testing.assert_allclose(split.mean(0), 0.2, atol=0.005)
    assert (split[:, 0] != split[:, 1]).any()
    start = learner.state()

    def first_members_weights():
        learner.restore(start)
        learner.epoch(np.random.default_rng(0))
        return learner.params["w0"]

    clean = first_members_weights()
    start["buffer"] = learner.buffer.state()
    learner.buffer["next_observations"][learner.buffer["held_out"][:, 0], 0] += 50
    spoilt = first_members_weights()
    np.testing.assert_equal(spoilt[0], clean[0])
    assert (spoilt[1] != clean[1]).any()


def test_a_member_stops_alone_and_new_data_wakes_it(rng):
    class Scripted(DynamicsEnsemble):
        """The first member's error stands still, and the others' falls."""

        def init(self, rng):
            return super().init(rng) | {
                "error": np.ones(3, "f"),
                "decay": np.float32([1, 0.5, 0.5]),
            }

        def validate(self, params, data, valid):
            error = params["error"] * params["decay"]
            return error, params | {"error": error}

    learner, moved = new_learner(rng, Scripted, patience=2, max_epochs=5, epoch_steps=3), []
    learner.add(transitions(rng, 100), rng)
    while learner.active.any():
        before = learner.params["w0"]
        learner.epoch(rng)
        moved.append((learner.params["w0"] != before).any((1, 2)))
    assert np.sum(moved, 0).tolist() == [3, 5, 5]
    learner.add(transitions(rng, 100), rng)
    assert learner.active.all()


def test_a_growing_buffer_causes_no_new_trace(rng):
    traces = []

    class Counting(DynamicsEnsemble):
        def loss(self, params, data):
            traces.append(1)
            return super().loss(params, data)

    learner, counts = new_learner(rng, Counting, max_epochs=1, buffer_size=5000), []
    for count in (30, 700, 9000):
        fit(learner, transitions(rng, count), rng)
        counts.append(len(traces))
    assert counts[0] == counts[-1] > 0
    assert len(learner.buffer) == 5000


def test_a_diverging_model_is_named(rng):
    with pytest.raises(RunError, match="dynamics model's error became NaN"):
        fit(new_learner(rng, learning_rate=1e30), transitions(rng, 100), rng)


@pytest.mark.parametrize(
    ("reward", "message"),
    [
        (
            lambda obs, action, next_obs, xp: np.cos(obs[..., 0]),
            r"cannot be compiled.*in `.*np.cos",
        ),
        (lambda obs, action, next_obs, xp: obs[0], "one value for each transition"),
    ],
)
def test_an_unusable_reward_is_refused(reward, message):
    with pytest.raises(UserError, match=message):
        DynamicsEnsemble(make_spec(reward=reward))


def test_plain_numbers_mix_with_tensors_as_in_numpy():
    def reward(obs, action, next_obs, xp):
        return xp.mod(obs[..., 0], 2) + xp.where(obs[..., 0] > 0, 10, 0)

    obs = tf.constant([[-0.5], [2.5]])
    rule = compiled_rule("reward", reward, make_spec(1, 1))
    assert rule(obs, obs, obs).numpy().tolist() == [1.5, 10.5]
