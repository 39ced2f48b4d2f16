"""The benchmark tasks, against Gymnasium's own and against values worked out by hand."""

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.utils.env_checker import check_env

from meta_mb import Environment, GaussianMLPPolicy, Sampler
from meta_mb.environments.factory import make_env
from meta_mb.ops import xp
from meta_mb_envs import ENV_IDS


def ours(name):
    env = gym.make(f"MetaMB/{name}-v0").unwrapped
    env.reset(seed=0)
    return env


def random_episodes(env_id, rng, **kwargs):
    with Environment(env_id, kwargs, horizon=30) as env:
        return env.spec, Sampler(env, GaussianMLPPolicy(env.spec)).sample_random(4, rng)


@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized)")
@pytest.mark.parametrize("env_id", ENV_IDS)
def test_gymnasium_accepts_the_task(env_id):
    check_env(gym.make(env_id).unwrapped, skip_render_check=True)


@pytest.mark.parametrize("env_id", [*ENV_IDS, "Pendulum-v1"])
def test_the_compiled_rules_equal_the_simulators(env_id, rng):
    spec, batch = random_episodes(env_id, rng)
    transitions = [tf.constant(x, tf.float32) for x in batch.transitions().values()]
    rewards = tf.function(lambda: spec.reward(*transitions, xp), jit_compile=True, autograph=False)
    np.testing.assert_allclose(rewards(), batch.rewards[batch.valid], rtol=1e-4, atol=1e-4)
    if spec.terminated:
        np.testing.assert_equal(
            spec.terminated(*transitions, xp).numpy(), batch.terminated[batch.valid]
        )


@pytest.mark.parametrize(("hide_position", "tolerance"), [(True, 0.2), (False, 1e-6)])
def test_our_reward_for_the_stock_cheetah_is_close_to_its_own(hide_position, tolerance, rng):
    spec, batch = random_episodes(
        "HalfCheetah-v5", rng, exclude_current_positions_from_observation=hide_position
    )
    real = batch.rewards[batch.valid]
    assert np.std(spec.reward(*batch.transitions().values(), np) - real) < tolerance * real.std()


@pytest.mark.parametrize(
    ("name", "stock_id"),
    [
        ("HalfCheetah", "HalfCheetah-v5"),
        ("Hopper", "Hopper-v5"),
        ("Walker2d", "Walker2d-v4"),
        ("Ant", "Ant-v5"),
        ("Swimmer", "Swimmer-v5"),
        ("Reacher", "Reacher-v5"),
        ("InvertedPendulum", "InvertedPendulum-v5"),
        ("SlimHumanoid", "Humanoid-v5"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*out of date")
def test_the_physics_is_gymnasiums(name, stock_id, rng):
    env, stock = ours(name), make_env(stock_id, {}).unwrapped
    stock.reset(seed=0)
    stock.set_state(env.simulator.qpos[0], env.simulator.qvel[0])
    for _ in range(10):
        action = rng.uniform(env.action_space.low, env.action_space.high)
        env.step(action)
        stock.step(action)
    np.testing.assert_allclose(env.simulator.qpos[0], stock.data.qpos, atol=1e-5)
    np.testing.assert_allclose(env.simulator.qvel[0], stock.data.qvel, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "stock_id", "stock_action"),
    [
        ("Pendulum", "Pendulum-v1", lambda a: 2 * a),
        ("CartPole", "CartPole-v1", lambda a: int(a[0] > 0)),
        ("Acrobot", "Acrobot-v1", lambda a: int(a[0] > -0.33) + int(a[0] > 0.33)),
        ("MountainCar", "MountainCarContinuous-v0", lambda a: a),
    ],
)
def test_the_classic_dynamics_are_gymnasiums(name, stock_id, stock_action, rng):
    env, stock = ours(name), gym.make(stock_id).unwrapped
    stock.reset(seed=0)
    stock.state = env.simulator.state[0].copy()
    for action in rng.uniform(-1, 1, (8, 1)):
        np.testing.assert_allclose(
            env.step(action)[0], stock.step(stock_action(action))[0], atol=1e-5
        )


@pytest.mark.parametrize(
    ("name", "entries", "expected"),
    [
        ("Pendulum", {0: 0.6, 1: -0.8, 2: 2}, -0.6 - 0.08 - 0.4 - 0.001 * 0.4**2),
        ("InvertedPendulum", {1: 0.5}, -0.25),
        ("CartPole", {0: 2}, 1 - 0.04),
        ("Acrobot", {0: -1, 2: 1}, 2),
        ("MountainCar", {0: 0.3}, 0.3),
        ("Reacher", {8: 0.3, 9: 0.4}, -0.5 - 2 * 0.04),
        ("Swimmer", {8: 0.7}, 0.7 - 1e-4 * 2 * 0.04),
        ("HalfCheetah", {8: 3}, 3 - 0.1 * 6 * 0.04),
        ("Hopper", {0: 1.0, 5: 2}, 2 - 0.27 - 0.1 * 3 * 0.04 + 1),
        ("Walker2d", {0: 1.4, 8: 2}, 2 - 0.03 - 0.1 * 6 * 0.04 + 1),
        ("Ant", {0: 0.67, 13: 2}, 2 - 0.03 - 0.1 * 8 * 0.04 + 1),
        ("SlimHumanoid", {0: 1.4, 22: 0.3}, 5 - 0.1 * 17 * 0.04 + 5),
        ("SlimHumanoid", {0: 0.9, 22: 0.3}, 5 - 0.1 * 17 * 0.04),
    ],
)
def test_rewards_worked_out_by_hand(name, entries, expected):
    env = ours(name)
    obs = np.zeros(env.observation_space.shape)
    obs[list(entries)] = list(entries.values())
    assert env.reward(obs, np.full(env.action_space.shape, 0.2), 9 + obs) == pytest.approx(expected)


def test_the_reachers_tip_is_where_mujoco_puts_it():
    env = ours("Reacher")
    for _ in range(5):
        obs = env.step(np.array([1.0, -0.5]))[0]
    data = env.simulator.pose()
    np.testing.assert_allclose(
        obs[8:], data.body("fingertip").xpos - data.body("target").xpos, atol=1e-9
    )


@pytest.mark.parametrize("name", ["HalfCheetah", "Acrobot"])
def test_a_copy_in_a_batch_does_not_feel_the_others(name, rng):
    env = ours(name)
    alone, together, everyone = env.batched(1), env.batched(16), np.arange(16)
    together.reset(rng, everyone)
    alone.reset(np.random.default_rng(5), np.array([0]))
    together.reset(np.random.default_rng(5), np.array([11]))
    resting = together.observe(np.array([0]))
    for actions in rng.uniform(-1, 1, (20, 15, alone.action_size)):
        step = together.step(actions, everyone[1:])
        np.testing.assert_equal(
            step.observations[10], alone.step(actions[[10]], everyone[:1])[0][0]
        )
    np.testing.assert_equal(together.observe(np.array([0])), resting)


def test_the_vector_environment_resets_on_the_step_after_the_time_limit():
    envs = gym.make_vec("MetaMB/Reacher-v0", 3)
    envs.reset(seed=0)
    steps = [envs.step(np.ones((3, 2))) for _ in range(51)]
    assert [number for number, step in enumerate(steps) if step[3].any()] == [49]
    assert np.abs(steps[49][0][:, 6]).min() > 1
    assert np.abs(steps[50][0][:, 6:8]).max() <= 0.005


@pytest.mark.parametrize(("action", "message"), [([np.nan] * 6, "NaN"), ([0.0], "shape")])
def test_a_bad_action_is_refused(action, message):
    with pytest.raises(ValueError, match=message):
        ours("HalfCheetah").step(np.array(action))
