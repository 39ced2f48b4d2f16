"""Fixed-length segments, and episodes that outlast a snapshot."""

import gymnasium as gym
import numpy as np
import pytest

from meta_mb import Environment, Sampler
from meta_mb.core.arrays import flatten, repeat, unflatten
from meta_mb.core.seeds import stream
from meta_mb.core.settings import PolicySettings, SamplingSettings
from meta_mb.policies.recurrent import build_policy
from meta_mb.samplers.streams import build_stream
from meta_mb.stages.reward_normalizer import RewardNormalizer
from toy_envs import Slider


def start(env, copies=3, segment=7, **policy):
    policy = build_policy(env.spec, PolicySettings(output_scale=1, **policy))
    params = policy.init(np.random.default_rng(0))
    return build_stream(env, policy, SamplingSettings(copies, segment)), policy, params


def test_no_transition_spans_a_reset_and_episodes_span_batches(rng):
    segments, _, params = start(Environment("Counter-v0"), segment=4)
    parts = [segments.sample(params, rng) for _ in range(10)]
    obs, next_obs, rewards, terminated, truncated = (
        np.concatenate([getattr(part.batch, name)[0] for part in parts], 1).reshape(3, 40)
        for name in ("observations", "next_observations", "rewards", "terminated", "truncated")
    )
    ends = terminated | truncated
    np.testing.assert_equal(next_obs, obs + 1)
    np.testing.assert_equal(terminated, next_obs == 10)
    np.testing.assert_equal(obs[:, 1:][~ends[:, :-1]], next_obs[:, :-1][~ends[:, :-1]])
    episodes = [
        x for row in range(3) for x in np.split(rewards[row], np.flatnonzero(ends[row]) + 1)[:-1]
    ]
    assert all(len(x) == 6 or x[-1] == 10 for x in episodes)
    logged = [pair for part in parts for pair in zip(part.returns, part.lengths, strict=True)]
    assert sorted(logged) == sorted((x.sum(), len(x)) for x in episodes)


@pytest.mark.parametrize(
    ("env_id", "cell"),
    [
        ("Counter-v0", "gru"),
        ("Hopper-v5", "none"),
        ("MetaMB/HalfCheetah-v0", "lstm"),
        ("FrozenLake-v1", "none"),
    ],
)
def test_a_restored_stream_goes_on_exactly(env_id, cell):
    (first, _, params), (second, _, _) = (start(Environment(env_id), cell=cell) for _ in range(2))
    for count in range(3):
        first.sample(params, stream(0, "x", count))
    second.restore(unflatten({name: x.copy() for name, x in flatten(first.state()).items()}))
    np.testing.assert_equal(*(each.sample(params, stream(0, "y")) for each in (first, second)))
    np.testing.assert_equal(first.state(), second.state())


@pytest.mark.parametrize("drifts_after", [0, 2])
def test_an_environment_that_does_not_repeat_gets_new_episodes_and_no_blind_actions(
    drifts_after, rng
):
    class Drifting(Slider):
        def reset(self, *, seed=None, options=None):
            return super().reset(seed=seed if drifts_after else None)

        def step(self, action):
            if self.steps >= drifts_after:
                self.obs[0] += np.random.default_rng().normal(0, 0.01)
            return super().step(action)

    envs = [Environment(Drifting, horizon=10) for _ in range(2)]
    (first, _, params), (second, _, _) = (start(env, copies=1) for env in envs)
    first.sample(params, rng)
    with pytest.warns(UserWarning, match="new episodes"):
        second.restore(first.state())
    assert envs[1].first.unwrapped.steps == (drifts_after and drifts_after + 1)
    assert [second.sample(params, rng).lengths.tolist() for _ in range(2)] == [[], [10]]


@pytest.mark.filterwarnings("error:.*new episodes")
def test_one_copy_of_an_unknown_environment_is_not_moved_through_old_actions(rng):
    envs = [Environment(Slider, horizon=10, max_instances=1) for _ in range(2)]
    (first, _, params), (second, _, _) = (start(env, copies=1) for env in envs)
    first.sample(params, rng)
    second.restore(first.state())
    assert envs[1].first.unwrapped.steps == 0
    assert [second.sample(params, rng).lengths.tolist() for _ in range(2)] == [[], [10]]


def test_a_replayed_episode_is_checked_on_one_hot_observations_too(rng):
    def taxi():  # ignores its seed
        env = gym.make("Taxi-v4")
        env.reset = lambda seed, reset=env.reset: reset(seed=next(seeds))
        return env

    seeds = iter(range(9))
    (first, _, params), (second, _, _) = (start(Environment(taxi), copies=1) for _ in range(2))
    first.sample(params, rng)
    with pytest.warns(UserWarning, match="new episodes"):
        second.restore(first.state())


def test_our_tasks_give_the_same_episodes_whatever_batch_was_used_before():
    used, fresh = (Environment("MetaMB/Pendulum-v0") for _ in range(2))
    used.batch(3)
    streams = [start(env, copies=1) for env in (used, fresh)]
    np.testing.assert_equal(*(x.sample(params, stream(0, "x")) for x, _, params in streams))


def test_a_capped_environment_keeps_the_batch_size_and_survives_an_evaluation(rng):
    env = Environment("Slider-v0", max_instances=1)
    segments, policy, params = start(env, copies=3, segment=5)
    assert segments.sample(params, rng).batch.valid.shape == (1, 3, 5)
    Sampler(env.spare(), policy).sample(repeat(params, 1), 1, 1, rng)
    assert [segments.sample(params, rng).lengths.tolist() for _ in range(2)] == [[], [20]]


def test_the_reward_scale_agrees_with_gymnasiums(rng):
    wrapped = gym.wrappers.NormalizeReward(gym.make("Slider-v0", max_episode_steps=-1), 0.9)
    segments, _, params = start(Environment(lambda: wrapped.env, horizon=999), copies=1, segment=50)
    scale, batches = RewardNormalizer(0.9), [segments.sample(params, rng).batch for _ in range(3)]
    wrapped.env.unwrapped.obs[0] = batches[0].observations[0, 0, 0, 0]
    for batch in batches:
        ours = scale.including(batch)
        for action in batch.actions[0, 0]:
            wrapped.step(action)
    assert ours == pytest.approx(np.sqrt(wrapped.return_rms.var), rel=1e-3)
