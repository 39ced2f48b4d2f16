"""The task families, against Gymnasium's own robots and against values worked out by hand."""

import json

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from meta_mb.environments.factory import make_env
from meta_mb_envs import FAMILY_IDS


def family(name, task=None, **options):
    env = gym.make(f"MetaMB/{name}-v0", **options).unwrapped
    if task is not None:
        env.set_task(task)
    env.reset(seed=0)
    return env


def replay(env, task):
    env.set_task(task)
    env.reset(seed=0)
    actions = np.random.default_rng(0).uniform(-1, 1, (25, *env.action_space.shape))
    return np.array([[*obs, reward] for obs, reward, *_ in map(env.step, actions)])


@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized)")
@pytest.mark.parametrize("env_id", FAMILY_IDS)
def test_tasks_are_json_matter_and_leave_no_trace(env_id, rng):
    env = gym.make(env_id).unwrapped
    check_env(env, skip_render_check=True)
    tasks = env.sample_tasks(2, rng)
    assert json.loads(json.dumps(tasks)) == tasks
    first, other, again = (replay(env, tasks[number]) for number in (0, 1, 0))
    assert env.get_task() == tasks[0]
    np.testing.assert_equal(again, first)
    assert (other != first).any() or "Corner" in env_id  # whose reward is sparse


@pytest.mark.parametrize("env_id", FAMILY_IDS)
def test_each_copy_of_a_batch_has_its_own_task(env_id, rng):
    env = gym.make(env_id).unwrapped
    copies, tasks = env.batched(8), env.sample_tasks(2, rng)
    for row, task in zip(([2], [5]), tasks, strict=True):
        copies.set_task(task, np.array(row))
        copies.reset(np.random.default_rng(0), np.array(row))
    actions = np.random.default_rng(0).uniform(-1, 1, (25, 1, *env.action_space.shape))
    steps = [copies.step(action.repeat(2, 0), np.array([2, 5])) for action in actions]
    together = np.array([np.column_stack(step[:2]) for step in steps]).swapaxes(0, 1)
    np.testing.assert_equal(together, [replay(env, task) for task in tasks])


@pytest.mark.parametrize(
    ("name", "task", "stock_id", "options", "reward"),
    [
        (
            "HalfCheetahRandDirec",
            -1,
            "HalfCheetah-v5",
            {},
            lambda i, u: -i["x_velocity"] - 0.05 * u,
        ),
        (
            "HalfCheetahRandVel",
            2,
            "HalfCheetah-v5",
            {},
            lambda i, u: -abs(i["x_velocity"] - 2) - 0.05 * u,
        ),
        (
            "Walker2dRandDirec",
            -1,
            "Walker2d-v5",
            {"frame_skip": 8, "xml_file": "walker2d.xml"},
            lambda i, u: 1 - i["x_velocity"] - 1e-3 * u,
        ),
        (
            "Walker2dRandVel",
            4,
            "Walker2d-v5",
            {"frame_skip": 8, "xml_file": "walker2d.xml"},
            lambda i, u: 15 - abs(i["x_velocity"] - 4) - 1e-3 * u,
        ),
        ("AntRandDirec", -1, "Ant-v5", {}, lambda i, u: 1 - i["x_velocity"] - 0.5 * u),
        ("AntRandDirec2D", [0, 1], "Ant-v5", {}, lambda i, u: 1 + i["y_velocity"] - 0.5 * u),
        (
            "AntRandGoal",
            [1, 2],
            "Ant-v5",
            {},
            lambda i, u: i["x_position"] + i["y_position"] - 3 - 0.1 * u,
        ),
        (
            "HumanoidRandDirec",
            -1,
            "Humanoid-v5",
            {},
            lambda i, u: 5 - 1.25 * i["x_velocity"] - 0.1 * u,
        ),
    ],
)
def test_rewards_follow_from_what_gymnasiums_robot_reports(
    name, task, stock_id, options, reward, rng
):
    env, stock = family(name, task), make_env(stock_id, options).unwrapped
    stock.reset(seed=0)
    stock.set_state(env.simulator.qpos[0], env.simulator.qvel[0])
    for action in rng.uniform(-0.4, 0.4, (10, *env.action_space.shape)):
        obs, ours, *_ = env.step(action)
        before, info = stock.data.qpos[:2].copy(), stock.step(action)[4]
        if name.startswith("Ant"):  # Gymnasium reads its speed a moment before the step's end
            info["x_velocity"], info["y_velocity"] = (stock.data.qpos[:2] - before) / stock.dt
        expected = reward(info, action @ action)
        if name.startswith("Ant"):
            expected -= 5e-4 * np.sum(obs[-84:] ** 2)
        elif name.startswith("Humanoid"):
            expected -= 5e-7 * np.sum(obs[-84:] ** 2)
        assert ours == pytest.approx(expected, abs=1e-4)


def test_the_floor_carries_a_resting_robots_weight():
    env = family("AntRandDirec")
    for _ in range(60):
        env.step(np.zeros(8))
    lift = env.simulator.forces.reshape(14, 6)[1:, 5].sum()
    assert lift == pytest.approx(9.81 * env.simulator.model.body_mass.sum(), rel=0.02)


@pytest.mark.parametrize(
    ("name", "index", "value"),
    [
        ("HopperRandParams", 2, 0.3),
        ("Walker2dRandDirec", 1, 2.5),
        ("AntRandDirec", 2, 1.5),
        ("HumanoidRandDirec", 2, 2.5),
    ],
)
def test_a_fall_ends_the_episode(name, index, value):
    env = family(name)
    assert not env.step(np.zeros(env.action_space.shape))[2]
    env.simulator.qpos[0, index] = value
    assert env.step(np.zeros(env.action_space.shape))[2]


def test_random_physics_is_that_of_a_model_changed_by_hand(rng):
    env, stock = family("HopperRandParams"), make_env("Hopper-v5", {}).unwrapped
    [task] = env.sample_tasks(1, rng)
    env.set_task(task)
    for name, factors in task.items():
        getattr(stock.model, name)[:] *= factors
    stock.model.opt.timestep = 0.004
    mujoco.mj_setConst(stock.model, stock.data)
    stock.reset(seed=0)
    stock.set_state(env.simulator.qpos[0], env.simulator.qvel[0])
    for action in rng.uniform(-1, 1, (15, 3)):
        np.testing.assert_allclose(env.step(action)[0], stock.step(action)[0], atol=1e-6)


def test_point_rewards_worked_out_by_hand():
    env = family("Point2D", [0.2, 0.1])
    assert env.step(np.array([5.0, 0.1]))[1:3] == (pytest.approx(-0.1), False)
    assert env.step(np.array([0.095, 0]))[1:3] == (pytest.approx(-0.005), True)
    env = family("PointCorner", [2, 2])
    for start, reward in [(0.0, 0), (1.0, 0.2 * np.sqrt(2)), (-1.0, 0)]:
        env.simulator.positions[:] = start
        assert env.step(np.ones(2))[1] == pytest.approx(reward)
    env = family("PointCorner", [2, 2], reward_type="dense_squared")
    env.simulator.positions[:] = 0
    assert env.step(np.zeros(2))[1] == pytest.approx(-8)


def test_task_distributions(rng):
    def draw(name):
        return np.array(family(name).sample_tasks(2000, rng))

    assert sorted(draw("AntRandDirec")) == [-1] * 1000 + [1] * 1000
    assert {family("AntRandDirec").sample_tasks(1, rng)[0] for _ in range(9)} == {-1, 1}
    radii = np.hypot(*draw("AntRandGoal").T)
    np.testing.assert_allclose(np.quantile(radii, [0.25, 1]), [1.5, 3], atol=0.1)
    np.testing.assert_allclose(
        np.quantile(draw("HalfCheetahRandVel"), [0, 0.5, 1]), [0, 1.5, 3], atol=0.1
    )


@pytest.mark.parametrize(
    ("name", "task", "message"),
    [
        ("Point2D", 1, "a pair of numbers"),
        ("AntRandDirec", "left", "one number"),
        ("HopperRandParams", {"mass": 2}, "body_mass"),
        ("HopperRandParams", {"body_mass": [1, 2]}, r"\(5,\) of them"),
    ],
)
def test_a_bad_task_is_explained(name, task, message):
    with pytest.raises(ValueError, match=message):
        family(name, task)
