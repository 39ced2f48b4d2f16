"""The parts of EfficientZero and Dreamer, and runs that the shared tests do not cover."""

import sys

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

import meta_mb
from meta_mb import UserError
from meta_mb.methods.dreamer.algo import Dreamer, balanced_kl
from meta_mb.methods.dreamer.config import DreamerAlgoSettings, DreamerSettings
from meta_mb.methods.dreamer.policy import DreamerPolicy
from meta_mb.methods.efficientzero.algo import EfficientZero, value_targets
from meta_mb.methods.efficientzero.config import (
    EfficientZeroAlgoSettings,
    EfficientZeroNetworkSettings,
    TreeSettings,
)
from meta_mb.methods.efficientzero.policy import EfficientZeroPolicy
from meta_mb.networks.cnn import CNN
from meta_mb.networks.transforms import TwoHot
from meta_mb.ops.masked import percentile_spread
from meta_mb.runs import read_progress
from meta_mb.stages.channels import EPISODES, POLICY
from meta_mb.stages.collect import SequenceCollectStage
from meta_mb_envs.pixels import PixelPoint
from support import DOORS, TINY_DREAMER, TINY_ZERO, make_spec


@given(st.sampled_from([TwoHot.logarithmic, TwoHot.quadratic]), st.floats(-400, 400))
def test_a_two_hot_has_two_neighbours_whose_mean_is_the_number(kind, x):
    code = kind(21, 300)
    weights = code.encode(np.float64(x))
    assert np.ptp(np.flatnonzero(weights > 1e-5)) <= 1
    assert weights.sum() == pytest.approx(1, abs=1e-5)
    assert code.mean(np.log(weights + 1e-30)) == pytest.approx(np.clip(x, -300, 300), abs=1e-3)


@pytest.mark.parametrize(("gae_lambda", "wanted"), [(1, [9.5, 4, 4]), (0.5, [10.25, 10.5, 4])])
def test_value_targets_are_those_worked_out_by_hand(gae_lambda, wanted):
    """Three steps, of which the last terminates."""
    rewards, values = np.array([1.0, 2, 4, 0, 0]), np.array([10.0, 20, 30, 0, 0])
    settings = EfficientZeroAlgoSettings(discount=0.5, n_steps=2, gae_lambda=gae_lambda)
    assert value_targets(rewards, values, np.arange(5) < 3, settings).tolist() == wanted


def test_a_truncated_block_is_bootstrapped_from_its_last_observation():
    rewards, values, acts = np.array([1.0, 0, 0, 0]), np.array([0.0, 8, 8, 8]), np.arange(4) < 1
    assert value_targets(
        rewards, values, acts, EfficientZeroAlgoSettings(discount=0.5, n_steps=3)
    ) == [5]


@pytest.mark.parametrize(("free_nats", "share"), [(0, 1), (1, 0)])
def test_kl_balancing_moves_each_side_by_its_weight_beyond_the_free_nats(free_nats, share):
    posterior, prior = tf.constant([[0.8], [0.2]]), tf.constant([[0.5], [0.5]])
    with tf.GradientTape() as tape:
        tape.watch([posterior, prior])
        loss, kl = balanced_kl(posterior, prior, DreamerAlgoSettings(free_nats=free_nats))
    assert float(kl) == pytest.approx(0.8 * np.log(1.6) + 0.2 * np.log(0.4))
    slopes = np.ravel(tape.gradient(loss, [posterior, prior]))
    wanted = [*0.1 * (1 + np.log([1.6, 0.4])), -0.5 * 1.6, -0.5 * 0.4]
    np.testing.assert_allclose(slopes, share * np.array(wanted), atol=1e-6)


def test_the_image_encoder_is_a_stack_of_strided_convolutions(rng):
    cnn, images = CNN((8, 16, 3), (5, 6)), rng.random((2, 8, 16, 3), np.float32)
    params = {k: x for layer in cnn.layers for k, x in layer.init(rng).items()}
    flat, wanted = cnn.arranged(images.reshape(2, -1)), images
    for layer, side in enumerate((4, 2)):
        kernel = params[f"see{layer}_w0"].reshape(side, side, wanted.shape[-1], -1)
        wanted = tf.nn.silu(tf.nn.conv2d(wanted, kernel, side, "VALID"))
    np.testing.assert_allclose(cnn.encode(params, flat), np.reshape(wanted, (2, -1)), atol=1e-5)
    np.testing.assert_equal(cnn.restored(flat), images.reshape(2, -1))
    with pytest.raises(UserError, match=r"multiples of 16, but it is \[84, 84, 3\]"):
        CNN((84, 84, 3), (8, 8, 8))


def test_observations_are_stacked_behind_copies_of_the_first():
    policy = EfficientZeroPolicy(make_spec(1, 1), EfficientZeroNetworkSettings(stack=3))
    obs = np.float32([[5], [6], [7]])
    assert policy.blank_notes(obs)["memory"].tolist() == [[5, 5], [5, 5], [5, 6]]
    assert policy.stacked(np.float32([3, 4]), obs).tolist() == [[3, 4, 5], [4, 5, 6], [5, 6, 7]]


@pytest.mark.parametrize("seed", [None, 0])
def test_continuous_search_looks_to_both_sides_of_the_mean(seed):
    policy = EfficientZeroPolicy(make_spec(1, 2))
    noise = policy.noise((5,), None if seed is None else np.random.default_rng(seed))
    root, below = np.split(noise[:, 8:].reshape(5, 8 + 3, 2), [8], axis=1)
    assert noise[:, 8:].all()
    np.testing.assert_equal(root[:, 2::2], -root[:, 3::2])  # the mean takes the first place
    np.testing.assert_equal(below[:, 1], -below[:, 2])


def test_the_spread_of_returns_ignores_padding():
    returns = tf.constant(np.float32([np.arange(100), np.full(100, 1e6), np.full(100, -1e6)]))
    assert percentile_spread(returns, tf.constant([True, False, False])) == 94 - 5


def test_a_run_says_when_its_bins_clip_rewards_or_values():
    brief = {"total_steps": 1, "horizon": 5, "sampling": {"rounds": 1}, "quiet": True}
    with pytest.warns(UserWarning, match="rewards beyond ±1 are clipped"):
        meta_mb.train("dreamer", "Pendulum-v1", algo={"reward_scaling": False}, **brief)
    with pytest.warns(UserWarning, match="values may be clipped at ±300"):
        Dreamer(DreamerPolicy(make_spec(1, 1)), DreamerAlgoSettings(discount=0.999))


def test_dreamer_says_when_it_takes_an_image_for_a_vector():
    def grey():
        return gym.wrappers.GrayscaleObservation(gym.make("MetaMB/PixelPoint-v0"))

    with meta_mb.Environment(grey) as env, pytest.warns(UserWarning, match="4096 of the obs"):
        meta_mb.DreamerTrainer(env)


def test_the_temperature_falls_linearly_and_stays():
    search = TreeSettings(temperature=1, final_temperature=0.2, temperature_steps=100)
    assert [search.temperature_at(x) for x in (0, 50, 900)] == pytest.approx([1, 0.6, 0.2])


def test_the_stalest_states_are_reanalysed_once_wherever_they_were_drawn(rng):
    policy = EfficientZeroPolicy(make_spec(1, 1))
    policy.reanalyse = lambda _, x, __: {"target": x, "search_value": x[:, 0], "searched": 99}
    places = np.array([[[0, 1, 2], [1, 2, 3], [4, 5, 5]]])
    batch = {
        "places": places,
        "ahead": np.array([5, 4, 3, 2, 1, 0])[places],
        "searched": np.array([7, 2, 9, 0, 3, 0])[places],  # 3 is only looked ahead to
        "search_value": -np.ones(places.shape),
        "target": -np.ones((*places.shape, 3)),
    }
    algo = EfficientZero(policy, EfficientZeroAlgoSettings(unroll=1, n_steps=1, reanalysed=2))
    notes = algo._reanalysed({}, batch, 10.0 * places[..., None], rng)
    assert notes["search_value"].tolist() == [[[-1, 10, -1], [10, -1, -1], [40, -1, -1]]]


def test_an_actor_holds_its_actions_and_takes_weights_at_the_interval(rng):
    changes = {"policy": {"action_repeat": 3}, "replay": {"refresh_every": 10}}
    settings = DreamerSettings().merged(changes | {"sampling": {"segment": 12}})
    with meta_mb.Environment("Pendulum-v1") as env:
        policy = DreamerPolicy(env.spec, settings.policy)
        stage, params, means = SequenceCollectStage(env, policy, settings), policy.init(rng), []
        for updates, push in (0, 9), (9, -9), (10, -9):
            newest = params | {"updates": np.array([updates]), "actor_b2": np.float32([push, -9])}
            report = stage.step({POLICY: newest})
            actions = report.messages[EPISODES]["actions"].reshape(4, 4, 3)
            assert (actions == actions[..., :1]).all()
            assert report.real_steps == 4 * 12
            means.append(actions.mean())
    assert means == pytest.approx([2, 2, -2], abs=0.2)


@pytest.mark.parametrize(("kind", "wanted"), [("stored", 3), ("empty", 0)])
def test_a_sequence_begins_from_its_first_entrys_memory_or_from_none(kind, wanted, rng):
    policy = DreamerPolicy(make_spec(1, 1))
    batch = {"observations": np.ones((1, 1, 2, 1)), "memory": np.float32([[[[3], [4]]]])}
    algo = Dreamer(policy, DreamerAlgoSettings(first_memory=kind))
    assert algo.prepared(policy.init(rng), batch)["memory"].tolist() == [[[wanted]]]


def test_asynchronous_actors_are_paced_and_search_finds_the_door_that_pays():
    changes = DOORS | {"env": "toy_envs:OneDoor-v0", "total_steps": 800}
    changes["policy"] = {"hidden_sizes": [16], "latent_size": 8}
    workers = {
        "executor": "processes",
        "workers": {"data_workers": 2},
        "evaluation": {"episodes": 0},
    }
    run = meta_mb.train("efficientzero", quiet=True, **TINY_ZERO | changes | workers)
    last = read_progress(run)[-1]
    assert last["ReplaySteps"] == last["n_timesteps"]
    assert last["PolicyUpdates"] == pytest.approx(0.4 * (last["n_timesteps"] - 100), abs=32)
    assert meta_mb.evaluate(run, 4)["mean_return"] == 3


def test_dreamer_learns_to_draw_images_in_bfloat16_and_shows_them(tmp_path):
    algo = TINY_DREAMER["algo"] | {"bfloat16": True, "actor_gradient": "reinforce"}
    replay = {"warm_up": 100, "minibatch_size": 2, "capacity": 300}
    changes = {"env": "MetaMB/PixelPoint-v0", "total_steps": 390, "algo": algo, "replay": replay}
    run = meta_mb.train("dreamer", quiet=True, **TINY_DREAMER | changes)
    assert meta_mb.load_policy(run).record.preset == "images"
    first, *_, last = (row["ReconstructionLoss"] for row in read_progress(run))
    assert last < first / 4
    assert len(meta_mb.diagnose(run, "frames.png", steps=12)["error"]) == 12
    assert (tmp_path / "frames.png").stat().st_size > 5000


def test_dreamers_model_foresees_a_slider(trained):
    result = meta_mb.diagnose(trained("dreamer"), steps=5, stochastic=True)
    assert result["error"][-1] < result["no_change"][-1]


def test_the_pixel_task_shows_both_discs_and_its_script_reaches_the_goal():
    check_env(env := PixelPoint(), skip_render_check=True)
    obs, _ = env.reset(seed=0)
    for channel, place in enumerate((env.position, env.goal)):
        row, column = np.argwhere(obs[..., channel] > 127).mean(axis=0)
        assert np.array([column, row]) / 63 * 2.4 - 1.2 == pytest.approx(place, abs=0.03)
    assert [env.step(env.best_action())[1] for _ in range(10)][-1] == pytest.approx(1)
    assert not PixelPoint(blank=True).reset()[0].any()


def test_a_control_suite_task_has_its_own_time_limit_which_a_horizon_replaces(rng):
    name = "dm_control/cartpole-swingup-v0"
    with meta_mb.Environment(name) as env:
        assert (env.spec.horizon, env.spec.observation_size) == (1000, 5)
    with meta_mb.Environment(name, horizon=1010) as env:
        batch = meta_mb.Sampler(env, DreamerPolicy(env.spec)).sample_random(1, rng)
    assert batch.valid.sum() == 1010
    with pytest.raises(UserError, match=name):
        meta_mb.Environment("dm_control/cartpole-swing-v0")
    assert name in gym.registry


@pytest.mark.parametrize(
    ("name", "repeats"), [("dm_control/cartpole-swingup-v0", 4), ("Pendulum-v1", 1)]
)
def test_a_control_suite_task_gets_its_preset(name, repeats):
    brief = {"total_steps": 1, "sampling": {"rounds": 1}, "horizon": 8}
    run = meta_mb.train("dreamer", name, quiet=True, **brief)
    assert meta_mb.load_policy(run).policy.settings.action_repeat == repeats
    with meta_mb.Environment(name) as env:
        assert meta_mb.DreamerTrainer(env).settings.policy.action_repeat == repeats


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "shimmy", None)
    with pytest.raises(UserError, match=r"pip install 'meta-mb\[dm-control\]'"):
        meta_mb.Environment("dm_control/cartpole-swingup-v0")
