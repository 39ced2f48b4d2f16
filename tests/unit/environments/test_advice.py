"""Teachers, their advice, levels, and BabyAI."""

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.utils.env_checker import check_env

from meta_mb import Advised, Environment, UserError
from meta_mb.core.arrays import repeat
from meta_mb.environments.levels import level_task
from meta_mb.methods.curriculum.config import CurriculumSettings
from meta_mb.methods.curriculum.policy import AdvisedPolicy
from meta_mb.ops import xp
from meta_mb_envs.babyai import WORDS, BabyAI
from toy_envs import Slider
from toy_lessons import Corridor

RIGHT = 0  # a seed whose corridor leads to the right
LEFT = 1


def walk(env, seed, actions):
    """The advice in each observation, and each step's info."""
    steps = [(env.reset(seed=seed)[0],), *map(env.step, actions)]
    return [step[0]["advice"].tolist() for step in steps], [step[4] for step in steps[1:]]


def levels_of(env="toy_lessons:Corridor-v0", **changes):
    return Environment.of(env, CurriculumSettings().merged(changes))


@pytest.mark.parametrize(
    ("kind", "wanted"),
    [
        ("next_action", [[0, 0, 1, 1]] * 3),
        ("last_action", [[0, 0, 0, 0], [0, 0, 1, 1], [0, 0, 1, 1]]),
        ("subgoal", [[3, 1], [4, 1], [3, 1]]),
    ],
)
def test_each_kind_of_advice(kind, wanted):
    env = Advised(Corridor(), kind=kind, dropout=0)
    advice, infos = walk(env, RIGHT, [-1, 1])
    assert advice == wanted
    assert [(x["agreement"], x["teacher_action.0"]) for x in infos] == [(False, 1), (True, 1)]
    obs = env.step(0)[0]
    assert obs in env.observation_space
    assert obs["last_action"].tolist() == [0, 1, 0]


@pytest.mark.parametrize(("unit", "mixed_share"), [("step", 1 - 0.3**3 - 0.7**3), ("episode", 0)])
def test_dropout_withholds_its_share_but_the_teacher_still_judges(unit, mixed_share):
    env = Advised(Corridor(), dropout=0.3, dropout_unit=unit)
    walks = [walk(env, seed, [0, 0]) for seed in range(1000)]
    given = np.array([advice for advice, _ in walks])[..., -1]
    assert given.mean() == pytest.approx(0.7, abs=0.04)
    assert np.mean(given.std(axis=1) > 0) == pytest.approx(mixed_share, abs=0.04)
    assert all("agreement" in info for _, infos in walks for info in infos)


def test_continuous_actions_agree_within_the_tolerance():
    env = Advised(Slider(), "toy_lessons:Pusher", dropout=0, tolerance=0.2)
    advice, infos = walk(env, 0, np.float32([[2.29], [2.31]]))
    assert advice[0] == [-1, 1]
    assert [x["agreement"] for x in infos] == [True, False]


def test_a_teacher_that_fails_is_silent_until_the_next_episode():
    env = Advised(Corridor(), "toy_lessons:Quitter", dropout=0)
    with pytest.warns(UserWarning, match="the teacher failed.*lost"):
        advice, infos = walk(env, LEFT, [-1, -1])
    assert [x[-1] for x in advice] == [1, 0, 0]
    assert [(x["teacher_failed"], "agreement" in x) for x in infos] == [(0, 1), (1, 0)]
    assert [x[-1] for x in walk(env, RIGHT, [1, 1])[0]] == [1, 1, 1]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"teacher": "toy_envs:Slider"}, "needs the methods"),
        ({"teacher": "toy_lessons:demos_file"}, "cannot build the teacher"),
        ({"teacher": "none", "kind": "subgoal"}, "needs a teacher with subgoal_size"),
    ],
)
def test_what_is_no_teacher_is_refused(settings, cause):
    with pytest.raises(UserError, match=cause):
        Advised(Corridor(), **settings)


def test_earlier_levels_get_their_share_and_later_ones_none():
    with levels_of(curriculum={"levels": "1 2 3 4"}) as env:
        env.first.get_wrapper_attr("set_task")(level_task(2, earlier_share=0.4))
        played = [walk(env.first, seed, [0])[1][0]["level"] for seed in range(2000)]
    assert np.bincount(played) / 2000 == pytest.approx([0.2, 0.2, 0.6], abs=0.03)


@pytest.mark.parametrize(("horizon", "limits"), [(None, [2, 5]), (5, [2, 5]), (9, [9, 9])])
def test_ids_lead_up_to_the_environment_with_their_own_time_limits(horizon, limits):
    with levels_of(horizon=horizon, curriculum={"levels": "ShortCorridor-v0"}) as env:
        levels = env.first.get_wrapper_attr("levels")
    assert [x.name for x in levels] == ["ShortCorridor-v0", "toy_lessons:Corridor-v0"]
    assert [x.limit for x in levels] == limits


def test_levels_whose_spaces_differ_are_refused():
    with pytest.raises(UserError, match=r"spaces differ: CartPole-v1 has .*\(4,\).*Corridor"):
        levels_of(curriculum={"levels": "CartPole-v1"})


@pytest.mark.parametrize(("least", "wanted"), [(None, False), (5, True)])
def test_success_is_the_registered_threshold_or_the_users(least, wanted):
    with levels_of("CartPole-v1", curriculum={"success_return": least}) as env:
        env.first.reset(seed=0)
        while not (step := env.first.step(0))[2]:
            assert "is_success" not in step[4]
    assert step[4]["is_success"] is wanted


def test_babyai_is_minigrids_level_and_its_bot_solves_it():
    check_env(BabyAI(), skip_render_check=True)
    env, theirs = Advised(BabyAI("GoToLocal"), kind="subgoal"), gym.make("BabyAI-GoToLocal-v0")
    teacher = env.unwrapped.make_teacher()
    for seed in range(20):
        (obs, _), (wanted, _) = env.reset(seed=seed), theirs.reset(seed=seed)
        words = [WORDS[number - 1] for number in obs["observation"]["mission"] if number]
        assert " ".join(words) == wanted["mission"]
        teacher.reset()
        action, ended = None, False
        while not ended:
            np.testing.assert_equal(obs["observation"]["grid"], wanted["image"])
            action = teacher.advise(obs, action)
            obs, reward, ended, truncated, info = env.step(action)
            wanted, their_reward, *_ = theirs.step(action)
            assert (reward, truncated, info["agreement"]) == (their_reward, False, True)
        assert info["is_success"]


def test_a_level_that_the_bot_cannot_solve_ends_in_a_warning_not_a_hang():
    env = Advised(BabyAI("KeyInBox"), dropout=0)

    def obey():
        obs = env.reset(seed=0)[0]
        for _ in range(60):
            obs = env.step(obs["advice"][:-1].argmax())[0]

    with pytest.warns(UserWarning, match="the teacher failed"):
        obey()


def test_a_misspelt_level_gets_the_nearest_name():
    with pytest.raises(UserError, match="no level GoToLokal; it has GoToLocal"):
        levels_of("MetaMB/BabyAI-v0", curriculum={"levels": "GoToLokal"})


def test_the_grid_policy_reads_word_order_and_is_the_same_in_every_form(rng):
    settings = CurriculumSettings().merged({"encoder": {"reward_input": "predicted"}})
    with Environment.of("MetaMB/BabyAI-v0", settings) as env:
        policy = AdvisedPolicy(env.spec, settings.policy, settings.encoder)
        obs = env.first.reset(seed=0)[0]
    mission = obs["observation"]["mission"]
    swapped = obs["observation"] | {"mission": np.r_[mission[1::-1], mission[2:]]}
    others = obs | {"observation": swapped}, obs | {"last_reward": [5.0]}
    rows, params = np.stack([env.spec.flatten(x) for x in (obs, *others)]), policy.init(rng)
    features = policy.remember(params, rows, None)[0]
    assert np.abs(features[0] - features[1]).max() > 1e-4
    np.testing.assert_allclose(features[0], features[2], atol=1e-6)  # the real reward is unseen
    compiled = policy.remember(params, tf.constant(rows), None, xp)[0]
    for other in compiled, policy.remember(repeat(params, 1), rows[None], None)[0][0]:
        np.testing.assert_allclose(features, other, atol=1e-5)
