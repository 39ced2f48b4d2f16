"""Random physics, fixed levels and a change of task."""

import gymnasium as gym
import mujoco
import numpy as np
import pytest

import meta_mb
from meta_mb import UserError
from meta_mb_envs import RandomPhysics
from toy_envs import Targets


def trajectory(env, task=None, steps=5):
    if task is not None:
        env.set_task(task)
    env.reset(seed=0)
    return np.array([env.step(0.7 * env.action_space.high)[0] for _ in range(steps)])


def test_factors_give_the_physics_of_a_model_that_was_edited_by_hand():
    edited = gym.make("Hopper-v5")
    model = edited.unwrapped.model
    model.body_mass[:] *= 2
    model.dof_damping[model.joint("leg_joint").dofadr] *= 3
    model.actuator_gear[1] = 0
    mujoco.mj_setConst(model, edited.unwrapped.data)
    env = RandomPhysics(gym.make("Hopper-v5"), {"body_mass": [1, 2]})
    task = {"mass": 2, "dof_damping.leg_joint": 3, "gear.1": 0}
    np.testing.assert_array_equal(trajectory(env, task), trajectory(edited))
    assert env.get_task() == task


@pytest.mark.parametrize("env_id", ["Hopper-v5", "MetaMB/Hopper-v0", "dm_control/hopper-hop-v0"])
def test_tasks_do_not_compound(env_id):
    with meta_mb.Environment(env_id, randomize={"mass": [0.5, 2]}) as built:
        env = gym.wrappers.FlattenObservation(built.first)
        env.set_task = built.first.set_task
        stock, first, other = (trajectory(env, x) for x in ({}, {"mass": 2}, {"mass": 0.5}))
        np.testing.assert_array_equal(trajectory(env, {"mass": 2}), first)
        np.testing.assert_array_equal(trajectory(env, {}), stock)
        assert not np.allclose(first, other)


@pytest.mark.parametrize("env_id", ["Hopper-v5", "MetaMB/Hopper-v0"])
def test_a_task_that_is_set_within_an_episode_leaves_the_state(env_id):
    env = RandomPhysics(gym.make(env_id), {"mass": [1, 2]})
    whole = trajectory(env, {"mass": 2}, steps=6)
    trajectory(env, steps=5)
    env.set_task({"mass": 2})
    np.testing.assert_allclose(env.step(0.7 * env.action_space.high)[0], whole[-1], atol=1e-9)


def test_ranges_lists_and_one_of_are_drawn_as_documented(rng):
    ranges = {"mass": [0.5, 2], "damping": [1, 2, 3], "friction": {"choices": [4, 5]}}
    ranges["gear"] = {"choices": [0], "one_of": ["bthigh", "ffoot"]}
    tasks = RandomPhysics(gym.make("HalfCheetah-v5"), ranges).sample_tasks(200, rng)
    masses = [task["mass"] for task in tasks]
    assert 0.5 <= min(masses) < 0.6 < 1.9 < max(masses) <= 2
    assert {(x["damping"], x["friction"]) for x in tasks} == {
        (d, f) for d in (1, 2, 3) for f in (4, 5)
    }
    dead = {tuple(name for name in task if "gear" in name) for task in tasks}
    assert dead == {("gear.bthigh",), ("gear.ffoot",)}


def test_a_keyword_argument_builds_the_environment_again_with_its_horizon():
    with meta_mb.Environment("Pendulum-v1", horizon=3, randomize={"g": [1, 20]}) as env:
        wanted = trajectory(gym.make("Pendulum-v1", g=3.0), steps=2)
        np.testing.assert_array_equal(trajectory(env.first, {"g": 3.0}, steps=2), wanted)
        assert env.first.step([0.0])[3]
        assert (env.spec.horizon, env.spec.has_exact_horizon, env.spec.is_family) == (3, True, True)


def test_a_family_keeps_its_own_task_and_a_factory_its_arguments(rng):
    with meta_mb.Environment(Targets, horizon=5, randomize={"speed": [0.1, 0.2]}) as env:
        [task] = env.family().sample(1, rng)
        env.first.set_task(task)
        assert (env.first.unwrapped.speed, env.first.unwrapped.target) == (
            task["speed"],
            task["task"],
        )


@pytest.mark.parametrize(
    ("env_id", "ranges", "message"),
    [
        (
            "Hopper-v5",
            {"weight": [1, 2]},
            "no weight.*body_mass.*keyword arguments are .*healthy_reward",
        ),
        ("Hopper-v5", {"mass.head": [1, 2]}, "no body head; choose from world, torso, thigh"),
        ("Hopper-v5", {"mass": [0, 2]}, "factors above 0"),
        ("Hopper-v5", {"mass": [2, 1]}, "run upwards"),
        ("Hopper-v5", {"mass": {"low": 1, "high": 2}}, "takes .low, high."),
        ("Hopper-v5", {"mass": 2, "body_mass": 2}, "mass and body_mass are the same"),
        ("Hopper-v5", {"gear": {"choices": [0], "one_of": []}}, "one_of of gear is empty"),
        ("Hopper-v5", {"mass": ["0.5", "2"]}, "numbers, without quotes"),
        ("Pendulum-v1", {"g": ["1", "2"]}, "numbers, without quotes"),
        ("Pendulum-v1", {"body_mass": [1, 2]}, "keyword arguments are g"),
    ],
)
def test_a_wrong_name_lists_the_right_ones(env_id, ranges, message):
    with pytest.raises(UserError, match=message):
        meta_mb.Environment(env_id, randomize=ranges)


def test_levels_are_fixed_tasks_or_seeds_and_tests_meet_none_of_them(rng):
    with meta_mb.Environment("Slider-v0", num_levels=3) as env:
        rows = np.arange(20)
        seen = {x for _ in range(3) for x in env.batch(20).reset(rng, rows)[:, 0]}
        unseen = set(env.batch(20, test_tasks=True).reset(rng, rows)[:, 0])
        assert (len(seen), len(unseen), seen & unseen, env.spec.is_family) == (3, 20, set(), False)
    with meta_mb.Environment("Targets-v0", num_levels=1) as env:
        [level] = set(env.family().sample(9, rng))
        assert set(env.family().sample(9, rng, test=True)) == {-level}
    with pytest.raises(UserError, match="have only 2 tasks"):
        meta_mb.Environment("Targets-v0", num_levels=20).family().sample(1, rng, test=True)


def test_on_its_own_the_wrapper_draws_at_each_reset_until_it_is_given_a_task():
    env = RandomPhysics(gym.make("Hopper-v5"), {"mass": [2, 3], "frame_skip": [2, 7]})
    stock = gym.make("Hopper-v5").unwrapped.model.body_mass.sum()

    def factor(seed):
        env.reset(seed=seed)
        assert type(env.unwrapped.frame_skip) is int
        return env.unwrapped.model.body_mass.sum() / stock

    assert 2 < factor(0) == factor(0) != factor(None) < 3
    env.set_task({"mass": 1.5})
    assert factor(1) == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("Hopper-v5", {"randomize": {"frictionloss": [1, 2]}}, "is 0 in this model"),
        ("Targets-v0", {"randomize": {"speed": [1, 2]}, "max_instances": 1}, "build it once"),
        ("Hopper-v5", {"randomize": {"mass": [1, 2, 3]}, "num_levels": 4}, "have only 3 tasks"),
        ("Hopper-v5", {"randomize": {"mass": [1, 2, 3]}, "num_levels": 3}, "no task beside"),
        (
            lambda: RandomPhysics(gym.make("Hopper-v5"), {"mass": [1, 2]}),
            {"randomize": {"mass": [1, 2]}},
            "randomised already",
        ),
    ],
)
def test_what_would_mislead_or_fail_later_is_refused_at_once(source, options, message):
    with pytest.raises(UserError, match=message):
        meta_mb.Environment(source, **options)


def test_an_argument_behind_kwargs_can_be_randomised():
    ranges = {"reward_type": {"choices": ["dense", "sparse"]}}
    with meta_mb.Environment("MetaMB/PointCorner-v0", randomize=ranges) as env:
        env.first.set_task({"reward_type": "dense"})
        assert env.first.unwrapped.spec.kwargs["reward_type"] == "dense"


def test_tasks_that_are_drawn_together_cover_their_ranges_evenly(rng):
    env = RandomPhysics(gym.make("Hopper-v5"), {"mass": [1, 7], "damping": [1, 2, 3]})
    tasks = env.sample_tasks(6, rng)
    assert sorted(int(x["mass"]) for x in tasks) == [1, 2, 3, 4, 5, 6]
    assert sorted(x["damping"] for x in tasks) == [1, 1, 2, 2, 3, 3]


def test_one_seed_decides_later_resets_though_the_environment_is_built_again():
    def second_start():
        env = RandomPhysics(gym.make("Pendulum-v1"), {"g": [5, 15]})
        env.reset(seed=1)
        return env.reset()[0]

    np.testing.assert_array_equal(second_start(), second_start())


@pytest.mark.parametrize(
    ("env_id", "ranges", "message"),
    [
        ("HalfCheetah-v5", {"friction.floor": [0.1, 2]}, "floor × 0.1 has no effect against torso"),
        ("MountainCarContinuous-v0", {"goal_velocity": [0, 1]}, r"write \[0.0, 1.0\]"),
    ],
)
def test_a_range_that_does_less_than_it_seems_to_is_pointed_out(env_id, ranges, message, recwarn):
    with pytest.warns(UserWarning, match=message):
        RandomPhysics(gym.make(env_id), ranges)
    RandomPhysics(gym.make(env_id), {name: [1.0, 2.0] for name in ranges})
    assert not [x for x in recwarn if x.category is UserWarning]
