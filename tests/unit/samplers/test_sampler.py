"""Real episodes, and the environments that they come from."""

import gymnasium as gym
import numpy as np
import pytest

from meta_mb import Environment, GaussianMLPPolicy, RunError, SampleProcessor, Sampler, UserError
from meta_mb.core.arrays import repeat
from meta_mb.core.seeds import stream
from meta_mb.core.settings import PolicySettings, RobotSettings
from toy_envs import Slider


def sample(env, rng, episodes=30, log_std=0.0):
    policy = GaussianMLPPolicy(env.spec, PolicySettings(init_log_std=log_std))
    return Sampler(env, policy).sample(repeat(policy.init(rng), 2), 2, episodes, rng)


@pytest.mark.parametrize("instances", [None, 1, 7])
def test_no_transition_spans_a_reset_though_the_array_is_reused(instances, rng):
    batch = sample(Environment("Counter-v0", max_instances=instances), rng)
    obs, next_obs = batch.observations[..., 0], batch.next_observations[..., 0]
    np.testing.assert_equal(next_obs[batch.valid], obs[batch.valid] + 1)
    np.testing.assert_equal(batch.rewards[batch.valid], next_obs[batch.valid])
    np.testing.assert_equal(batch.valid.sum(-1), np.minimum(6, 10 - obs[..., 0]))
    np.testing.assert_equal(batch.terminated, batch.valid & (next_obs == 10))
    np.testing.assert_equal(batch.truncated, batch.valid & (np.arange(6) == 5))
    assert (batch.terminated & batch.truncated).any()


def test_actions_keep_their_bounds_and_the_sample_stays_unclipped(rng):
    batch = sample(Environment("Slider-v0"), rng, log_std=1.0)
    assert np.abs(batch.extras["sample"]).max() > 3
    np.testing.assert_allclose(batch.actions, np.clip(3.5 + 1.5 * batch.extras["sample"], 2, 5))


def test_random_actions_fill_the_bounds(rng):
    env = Environment("Slider-v0")
    actions = Sampler(env, GaussianMLPPolicy(env.spec)).sample_random(50, rng).actions
    np.testing.assert_allclose(
        np.quantile(actions, [0, 0.25, 0.5, 1]), [2, 2.75, 3.5, 5], atol=0.15
    )


@pytest.mark.parametrize("instances", [None, 2])
def test_each_task_acts_with_its_own_parameters(instances, rng):
    env = Environment("Slider-v0", max_instances=instances)
    policy = GaussianMLPPolicy(env.spec, PolicySettings(hidden_sizes=(), output_scale=0))
    params = repeat(policy.init(rng), 3) | {"b0": np.float32([[-1], [0], [1]])}
    batch = Sampler(env, policy).sample(params, 3, 3, rng, deterministic=True)
    assert [set(actions.ravel()) for actions in batch.actions] == [{2}, {3.5}, {5}]


def test_only_the_steps_that_explore_get_noise_and_an_advantage(rng):
    env = Environment("Slider-v0")
    policy, shares = GaussianMLPPolicy(env.spec), np.array([0.1, 1])
    batch = Sampler(env, policy).sample(repeat(policy.init(rng), 2), 2, 40, rng, False, shares)
    noisy = (batch.extras["sample"] != batch.extras["mean"])[..., 0]
    np.testing.assert_allclose(noisy.mean((1, 2)), shares, atol=0.03)
    np.testing.assert_equal(
        SampleProcessor().process(batch).extras["advantages"].numpy() != 0, noisy
    )


def test_numeric_info_is_kept(rng):
    batch = sample(Environment("Slider-v0"), rng, 2)
    np.testing.assert_equal(batch.extras["info.position"], batch.next_observations[..., 0])
    assert "info.note" not in batch.extras


@pytest.mark.parametrize("source", ["Slider-v0", lambda: gym.make("Slider-v0")])
@pytest.mark.parametrize(("horizon", "length"), [(None, 20), (3, 3), (50, 50)])
def test_the_horizon_replaces_the_time_limit(source, horizon, length, rng):
    assert (sample(Environment(source, horizon=horizon), rng, 2).valid.sum(-1) == length).all()


def test_one_instance_is_built_once_and_closed(rng):
    events = []

    class Robot(Slider):
        def __init__(self):
            super().__init__()
            events.append("open")

        def close(self):
            events.append("close")

    with Environment(Robot, horizon=4, max_instances=1) as env:
        assert sample(env, rng, 3).valid.sum() == 24
    assert events == ["open", "close"]


def test_a_wrapper_around_our_task_is_not_bypassed(rng):
    def wrapped():
        return gym.wrappers.TransformReward(gym.make("MetaMB/CartPole-v0"), lambda _: 3.0)

    assert (sample(Environment(wrapped, horizon=4), rng, 5).rewards == 3).all()


@pytest.mark.parametrize("env_id", ["Slider-v0", "MetaMB/HalfCheetah-v0"])
def test_episodes_follow_the_seed_and_nothing_else(env_id):
    env = Environment(env_id, horizon=10)
    first, other, again = (sample(env, stream(seed, "x"), 4).observations for seed in (0, 1, 0))
    np.testing.assert_equal(first, again)
    assert len(np.unique([first[:, :, 0, 0], other[:, :, 0, 0]])) == 16


def test_neighbouring_seeds_share_no_stream():
    keys = [(seed, name, count) for seed in range(4) for name in "ab" for count in range(4)]
    assert len({stream(*key).integers(2**62) for key in keys}) == len(keys)


@pytest.mark.parametrize(
    ("fault", "message"), [("nan", "NaN or infinity in a reward"), ("crash", "step.*unplugged")]
)
def test_a_failing_environment_is_named(fault, message, rng):
    with pytest.raises(RunError, match=message):
        sample(Environment("Slider-v0", {"fault": fault}, robot=RobotSettings(reconnects=0)), rng)


@pytest.mark.parametrize(
    ("source", "kwargs", "message"),
    [
        ("MetaMB/HalfCheta-v0", {}, "Did you mean MetaMB/HalfCheetah-v0"),
        ("no_such_module:Env-v0", {}, "cannot import the module no_such_module"),
        ("HalfCheetah-v0", {}, "Did you mean MetaMB/HalfCheetah-v0"),
        ("cart.py:Cart-v0", {}, "without its ending"),
        ("Slider-v0", {"mass": 1}, "cannot build.*mass"),
        (Slider(), {}, "a function that builds one"),
        (dict, {}, "must return a gymnasium.Env"),
    ],
)
def test_an_unusable_environment_is_refused_with_the_reason(source, kwargs, message):
    with pytest.raises(UserError, match=message):
        Environment(source, kwargs)


def test_the_old_gym_interface_is_refused(rng):
    class Old(Slider):
        def step(self, action):
            return self.obs, 0.0, False, {}

    with pytest.raises(UserError, match=r"must return \(obs, reward, terminated, truncated, info"):
        sample(Environment(Old, horizon=3), rng)


def test_a_wrapper_can_supply_the_reward_function():
    class Paying(gym.Wrapper):
        def reward(self, obs, action, next_obs, xp):
            return 4

    env = Environment(lambda: gym.wrappers.TransformReward(Paying(Slider()), abs), horizon=3)
    assert env.spec.reward(0, 0, 0, np) == 4


def test_rescaling_observations_leaves_the_policy_as_it_was(rng):
    policy = GaussianMLPPolicy(Environment("Slider-v0").spec, PolicySettings(output_scale=1))
    params = policy.with_scaling(policy.init(rng), np.array([1.0, 2]), np.array([3.0, 4]))
    moved, obs = (
        policy.rescaled(params, np.array([-5.0, 0]), np.array([0.5, 9])),
        rng.random((9, 2)),
    )
    assert moved["obs_mean"][0] == -5
    np.testing.assert_allclose(
        policy.distribution(moved, obs)["mean"], policy.distribution(params, obs)["mean"], atol=1e-5
    )
