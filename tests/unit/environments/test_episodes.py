"""We see exactly the episode that a plain Gymnasium loop sees."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meta_mb import Environment, GaussianMLPPolicy, Sampler
from meta_mb.core.arrays import repeat
from meta_mb.core.settings import PolicySettings
from meta_mb.environments.batches import SeededBatch
from meta_mb.samplers.streams import SegmentStream
from toy_envs import Repeat, Slider


class PaidAtEnd(gym.Wrapper):
    def reset(self, **how):
        self.owed = 0.0
        return self.env.reset(**how)

    def step(self, action):
        obs, reward, terminated, truncated, info = self.env.step(action)
        self.owed += reward
        return obs, self.owed * (terminated or truncated), terminated, truncated, info


class Dawdle(gym.Wrapper):
    """Passes on every other step only, so an episode outlasts the limit below."""

    def reset(self, **how):
        self.obs, info = self.env.reset(**how)
        self.waits = False
        return self.obs, info

    def step(self, action):
        self.waits = not self.waits
        if self.waits:
            return self.obs, -1.0, False, False, {}
        self.obs, *rest = self.env.step(action)
        return self.obs, *rest


class WarmUp(gym.Wrapper):
    def reset(self, **how):
        self.env.reset(**how)
        return self.env.step(self.action_space.high)[0], {}


def as_bytes(env):
    """Declares whole numbers, and gives fractions."""
    space = gym.spaces.Box(0, 255, env.observation_space.shape, np.uint8)
    return gym.wrappers.TransformObservation(env, lambda obs: np.float32(np.round(obs, 1)), space)


WRAPPERS = [
    Repeat,
    PaidAtEnd,
    Dawdle,
    WarmUp,
    gym.wrappers.RecordEpisodeStatistics,
    lambda env: gym.wrappers.TimeLimit(env, 7),
    lambda env: gym.wrappers.TimeLimit(env, 33),
    lambda env: gym.wrappers.TransformReward(env, lambda reward: 2 - reward),
    lambda env: gym.wrappers.FrameStackObservation(env, 2),
]


def plain_episode(env, seed):
    """Under the action in the middle of the range, which an untrained policy takes."""
    action, steps = (env.action_space.low + env.action_space.high) / 2, []
    obs = np.ravel(env.reset(seed=seed)[0]).copy()
    while not steps or not any(steps[-1][3:]):
        following, reward, terminated, truncated, _ = env.step(action)
        steps.append((obs, reward, obs := np.ravel(following).copy(), terminated, truncated))
    return list(map(np.array, zip(*steps, strict=True)))


def columns(batch):
    names = "observations", "rewards", "next_observations", "terminated", "truncated"
    return [getattr(batch, name)[batch.valid] for name in names]


def idle(env):
    policy = GaussianMLPPolicy(env.spec, PolicySettings(output_scale=0, stochastic=False))
    return policy, policy.init(np.random.default_rng(0))


@settings(max_examples=150)
@given(
    base=st.sampled_from(["Slider-v0", "Counter-v0", "MetaMB/InvertedPendulum-v0"]),
    stack=st.lists(st.sampled_from(WRAPPERS), max_size=4, unique=True),
    in_segments=st.booleans(),
    is_mislabelled=st.booleans(),
)
def test_an_episode_is_a_plain_loops_under_any_stack_of_wrappers(
    base, stack, in_segments, is_mislabelled
):
    def make():
        env = gym.make(base, disable_env_checker=True)
        for wrapper in stack:
            env = wrapper(env)
        return as_bytes(env) if is_mislabelled else env

    expected, rng = plain_episode(make(), 5), np.random.default_rng(0)
    with pytest.MonkeyPatch.context() as patch, Environment(make, max_instances=1) as env:
        seeded = lambda self, rng, rows, tasks: self.reset_seeded([5], rows, tasks)  # noqa: E731
        patch.setattr(SeededBatch, "_reset", seeded)
        policy, params = idle(env)
        if in_segments:
            batch = SegmentStream(env, policy, 1, len(expected[0])).sample(params, rng).batch
        else:
            batch = Sampler(env, policy).sample(repeat(params, 1), 1, 1, rng)
    for ours, theirs in zip(columns(batch), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6)


@pytest.mark.parametrize(("horizon", "length"), [(None, 5), (3, 3), (20, 20), (50, 50)])
def test_a_horizon_counts_the_agents_steps_and_wrappers_see_it_end(horizon, length, rng):
    def make():
        paid = gym.wrappers.TransformReward(gym.make("Slider-v0"), lambda _: 1)
        return Repeat(PaidAtEnd(paid))

    env = Environment(make, horizon=horizon)
    batch = Sampler(env, idle(env)[0]).sample_random(2, rng)
    assert batch.valid.sum(-1).tolist() == [[length] * 2]
    assert batch.episode_returns().tolist() == [[4 * length] * 2]


def test_a_users_own_helper_named_reward_is_left_alone():
    class Helped(Slider):
        def reward(self, weight, offset, power, floor):
            raise AssertionError

    assert Environment(Helped, horizon=3).spec.reward is None
