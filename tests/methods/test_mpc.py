"""Planners in the models that their runs learned."""

import numpy as np
import pytest

import meta_mb
from meta_mb import UserError
from meta_mb.runs import read_progress
from toy_envs import Slider


def test_a_planner_still_plans_where_a_constant_observation_has_changed(trained):
    run = trained("pets")
    policy = meta_mb.load_policy(run, reward=Slider().reward)
    assert policy.predict([[x, 7.001] for x in (1.2, 1.4, 1.6, 1.8)])[0].max() < 2.8  # hard left
    assert read_progress(run)[-1]["DivergedShare"] < 0.01


def test_the_plan_is_kept_within_an_episode_and_dropped_at_a_reset(trained):
    policy, obs = meta_mb.load_policy(trained("pets"), reward=Slider().reward), [[1.5, 7]] * 2
    first, state = policy.predict(obs)
    assert state[:, :3].max() < 0  # it means to push left
    later, kept = policy.predict(obs, state, episode_start=[True, False])
    assert later[0] == first[0]
    np.testing.assert_equal(kept[0], state[0])
    assert (kept[1] != state[1]).any()


def test_a_loaded_planner_asks_for_a_users_reward_and_imports_nothing(trained):
    with pytest.raises(
        UserError, match=r"environment's reward\(\).*load_policy\(snapshot, reward="
    ):
        meta_mb.load_policy(trained("rs")).predict([1, 7])
    assert len(meta_mb.evaluate(trained("rs"))["returns"]) == 20
    assert meta_mb.play(trained("rs"), video="a.gif")["returns"][0] > -15


def test_pets_refuses_discrete_actions_and_names_random_shooting():
    with pytest.raises(UserError, match=r"has discrete actions; for those use .*\brs\b"):
        meta_mb.train("pets", "CartPole-v1")
