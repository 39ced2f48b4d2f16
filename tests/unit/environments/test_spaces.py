"""Observation and action spaces of every kind, and environments in several processes."""

import os

import numpy as np
import psutil
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, iterate
from hypothesis import given
from hypothesis import strategies as st

import meta_mb
from meta_mb import Environment, GaussianMLPPolicy, RunError, Sampler, UserError
from meta_mb.core.arrays import repeat
from meta_mb.core.seeds import stream
from toy_envs import Slider

SHAPES = st.lists(st.integers(1, 3), max_size=3).map(tuple)
SPACES = st.recursive(
    SHAPES.map(lambda shape: spaces.Box(-1, 1, shape))
    | SHAPES.map(lambda shape: spaces.Box(0, 255, shape, np.uint8))
    | st.builds(spaces.Discrete, st.integers(1, 4), start=st.integers(-2, 2))
    | st.just(spaces.MultiDiscrete([[2, 3], [4, 1]], start=[[0, 1], [-1, 5]]))
    | st.just(spaces.MultiBinary(3)),
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from("abc"), inner, min_size=1).map(spaces.Dict)
    ),
    max_leaves=5,
)


def with_spaces(observations=Slider.observation_space, actions=Slider.action_space):
    env = Slider()
    env.observation_space, env.action_space = observations, actions
    return env


@given(SPACES)
def test_observations_flatten_as_in_gymnasium_alone_or_in_a_batch(space):
    spec, many = Environment(lambda: with_spaces(space), horizon=1).spec, batch_space(space, 2)
    many.seed(0)
    batch = many.sample()
    wanted = [spaces.flatten(space, obs) for obs in iterate(many, batch)]
    assert spec.observation_size == spaces.flatdim(space)
    np.testing.assert_allclose(spec.flatten(batch), wanted, rtol=1e-6)
    np.testing.assert_allclose(spec.flatten(next(iterate(many, batch))), wanted[0], rtol=1e-6)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("ppo", {"observations": spaces.Dict(words=spaces.Text(5))}, "observation space.*Text"),
        ("ppo", {"actions": spaces.Text(5)}, "action space must be made of.*Text"),
        ("dreamer", {"actions": spaces.MultiDiscrete([2, 2])}, "several discrete.*use.* ppo"),
        ("mbpo", {"actions": spaces.Discrete(2)}, "needs continuous actions"),
        ("sac", {"actions": spaces.Box(0, np.inf, (1,))}, "finite bounds"),
    ],
)
def test_a_space_that_a_method_cannot_handle_is_refused_before_training(
    method, options, message, tmp_path
):
    with pytest.raises(UserError, match=message):
        meta_mb.train(method, lambda: with_spaces(**options), horizon=5, out="run")
    assert not list(tmp_path.iterdir())


def episodes(env, count=7):
    policy, rng = GaussianMLPPolicy(env.spec), stream(0, "x")
    return Sampler(env, policy).sample(repeat(policy.init(rng), 1), 1, count, rng)


def test_processes_give_the_episodes_of_one_and_leave_nothing_behind():
    before = psutil.Process().children()
    with Environment("Counter-v0", processes=3) as shared:
        np.testing.assert_equal(episodes(shared), episodes(Environment("Counter-v0")))
        assert len(psutil.Process().children()) == len(before) + 2
    assert psutil.Process().children() == before


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda: 1 / 0, "step.. failed: ZeroDivision"),
        (lambda: os._exit(7), "died with exit code 7"),
    ],
)
def test_a_fault_in_another_process_is_named(fault, message):
    home = os.getpid()

    class Faulty(Slider):
        def step(self, action):
            return super().step(action) if os.getpid() == home else fault()

    with Environment(Faulty, horizon=3, processes=2) as env, pytest.raises(RunError, match=message):
        episodes(env)
