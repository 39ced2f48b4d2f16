"""Our tasks and time limits, against what Gymnasium and dm_control do by themselves."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

import meta_mb
from meta_mb.environments import control_suite
from meta_mb.environments.factory import make_env
from meta_mb.environments.time_limits import time_limit
from meta_mb_envs import ENV_IDS, FAMILY_IDS, OTHER_IDS


def length(env):
    env.reset(seed=0)
    action = np.zeros(env.action_space.shape, env.action_space.dtype)
    return next(steps for steps in range(1, 500) if env.step(action)[3])


@pytest.mark.parametrize("limit", [3, -1])
def test_a_reset_mask_restarts_the_copies_that_gymnasiums_own_vector_env_does(limit):
    def course(mode):
        env = gym.make_vec("MetaMB/Pendulum-v0", 3, mode, max_episode_steps=limit)
        env.reset(seed=0)
        for _ in range(3):
            before = env.step(np.zeros((3, 1)))[0]
        after, _ = env.reset(options={"reset_mask": np.array([False, True, False])})
        for mask, error in [([True] * 3, TypeError), (np.ones(2, bool), ValueError)]:
            with pytest.raises(error, match="reset_mask"):
                env.reset(options={"reset_mask": mask})
        return [(before == after).all(axis=1), *(env.step(np.zeros((3, 1)))[3] for _ in range(5))]

    np.testing.assert_array_equal(course("vector_entry_point"), course("sync"))


@pytest.mark.filterwarnings("ignore:.*already returned terminated")
@pytest.mark.parametrize("name", [*ENV_IDS, *OTHER_IDS, *FAMILY_IDS])
def test_a_copy_and_a_pickle_go_on_as_the_original_does(name, rng):
    env = gym.make(name, disable_env_checker=True)
    if name in FAMILY_IDS:
        env.unwrapped.set_task(env.unwrapped.sample_tasks(1, rng)[0])
    env.reset(seed=0)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(3)]
    for action in actions * 4:
        env.step(action)
    envs = env, copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    first, *others = [(*map(each.step, actions), each.reset()) for each in envs]
    assert all(data_equivalence(first, other, exact=True) for other in others)


def test_a_task_that_has_been_drawn_can_be_copied():
    with gym.make("MetaMB/Pendulum-v0", render_mode="rgb_array") as env:
        env.reset(seed=0)
        frame = env.render()
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(env)).render(), frame)


@pytest.mark.parametrize("name", ["Pendulum-v1", "MetaMB/Pendulum-v0"])
@pytest.mark.parametrize("steps", [50, 250])
def test_max_episode_steps_among_the_arguments_sets_the_time_limit(name, steps):
    with meta_mb.Environment(name, {"max_episode_steps": steps}) as env:
        assert env.spec.horizon == length(env.first) == steps


def composer_task(seconds):
    control_suite.register()
    import shimmy
    from dm_control import composer, mjcf

    model = mjcf.from_xml_string(
        '<mujoco><worldbody><body><joint name="j"/><geom size="1"/></body></worldbody>'
        '<actuator><motor joint="j"/></actuator></mujoco>'
    )
    task = composer.NullTask(composer.ModelWrapperEntity(model))
    task.set_timesteps(0.1, 0.02)
    return shimmy.DmControlCompatibilityV0(composer.Environment(task, seconds))


@pytest.mark.parametrize("seconds", [0.25, 0.2, 1, 2, 10])
def test_a_composer_task_has_the_time_limit_that_it_keeps_by_itself(seconds):
    env = composer_task(seconds)
    assert time_limit(env) == (length(env), True)


@pytest.mark.parametrize("horizon", [4, 25])
def test_a_horizon_replaces_a_composer_tasks_limit_where_wrappers_see_it(horizon):
    counted = gym.wrappers.RecordEpisodeStatistics(composer_task(1))
    env = make_env(lambda: counted, {}, horizon)
    assert [length(env), length(env)] == [*counted.length_queue] == [horizon] * 2
    assert time_limit(composer_task(float("inf"))) is None
