"""A user's own family, and the trials that RL² makes of it."""

import gymnasium as gym
import numpy as np
import pytest

import meta_mb
from meta_mb import Environment, RL2Inputs, Sampler, UserError
from meta_mb.core.arrays import repeat
from meta_mb.core.settings import PolicySettings
from meta_mb.environments.trials import Trials, split_trials
from meta_mb.policies.recurrent import build_policy
from toy_envs import Doors, Slider

TASKS = [{"door": 2}, {"door": 3}, {"door": 1}]


def sample(env, tasks, rng, episodes=10, **settings):
    policy = build_policy(env.spec, PolicySettings(**settings))
    return Sampler(env, policy).sample(repeat(policy.init(rng), len(tasks)), tasks, episodes, rng)


def assert_paid_by_task(batch):
    assert set(batch.actions.ravel()) == {1, 2, 3}
    np.testing.assert_equal(
        batch.rewards, batch.actions[..., 0] == np.array([2, 3, 1])[:, None, None]
    )


@pytest.mark.parametrize("instances", [None, 1, 4])
def test_rewards_show_each_copys_task_through_wrappers_and_resets(instances, rng):
    def wrapped():
        return gym.wrappers.RecordEpisodeStatistics(gym.make("Doors-v0"))

    env = Environment(wrapped, max_instances=instances)
    assert_paid_by_task(sample(env, TASKS, rng))
    assert_paid_by_task(sample(Trials(env, 3), TASKS, rng))


def test_a_reset_that_redraws_the_task_is_refused(rng):
    trials = Trials(Environment("Doors-v0", {"redraws": True}), 2)
    with pytest.raises(UserError, match=r"reset\(\) changed its task.*Only set_task\(\) may"):
        sample(trials, TASKS, rng)


def test_a_wrapper_can_make_a_family_with_test_tasks_of_its_own(rng):
    class Bonus(gym.RewardWrapper):
        task = 0

        def sample_tasks(self, count, rng):
            return rng.uniform(0, 1, count)

        def sample_test_tasks(self, count, rng):
            return [100] * count

        def set_task(self, task):
            self.task = task

        def get_task(self):
            return self.task

        def reward(self, reward):
            return self.task

    env = Environment(lambda: Bonus(Slider()), horizon=2)
    assert max(env.family().sample(9, rng)) < 1
    assert env.family().sample(2, rng, test=True) == [100, 100]
    assert sample(env, [3, 4], rng, 1).episode_returns().tolist() == [[6], [8]]


def test_our_batched_families_get_their_tasks_too(rng):
    goals = [[0.5, 0.0], [-0.3, 0.4]]
    batch = sample(Trials(Environment("MetaMB/Point2D-v0", horizon=1), 2), goals, rng, 3)
    distances = np.linalg.norm(batch.actions - np.array(goals)[:, None, None], axis=-1)
    np.testing.assert_allclose(batch.rewards, -distances)


@pytest.mark.parametrize("method", ["promp", "rl2"])
def test_a_meta_method_refuses_an_environment_without_tasks(method, tmp_path):
    with pytest.raises(UserError, match=r"Give it sample_tasks\(self, count, rng\), set_task"):
        meta_mb.train(method, "Slider-v0", out="run")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda self, count, rng: [1], "gave 1 tasks, not 2"),
        (lambda self, count, rng: [object()] * count, "holds a object"),
        (lambda self, count: [], r"sample_tasks\(count, rng\) failed"),
    ],
)
def test_a_faulty_family_is_named(draw, message, rng):
    env = Environment(type("Faulty", (Doors,), {"sample_tasks": draw}), horizon=3)
    with pytest.raises(UserError, match=message):
        env.family().sample(2, rng)


def test_a_trial_keeps_every_reward_and_splits_into_its_episodes(rng):
    trials = Trials(Environment("Counter-v0"), 3)
    policy = build_policy(trials.spec, PolicySettings())
    batch = Sampler(trials, policy).sample(repeat(policy.init(rng), 1), 1, 30, rng)
    batch, returns, lengths = split_trials(batch, 3)
    for row, valid in enumerate(batch.valid[0]):
        count, action, reward, begins = batch.observations[0, row, valid].T
        starts = count[begins == 1].astype(int)
        episodes = [range(start + 1, min(start + 6, 10) + 1) for start in starts]
        assert returns[:, 0, row].tolist() == [sum(episode) for episode in episodes]
        assert lengths[:, 0, row].tolist() == [len(episode) for episode in episodes]
        np.testing.assert_equal(reward, [0, *batch.rewards[0, row, valid][:-1]])
        np.testing.assert_equal(action, [0, *batch.actions[0, row, valid, 0][:-1]])
    assert ((batch.terminated | batch.truncated).sum(-1) == 1).all()


def test_the_public_wrapper_gives_what_training_saw(rng):
    batch = sample(Trials(Environment("Doors-v0"), 2), TASKS, rng, 1)
    env = RL2Inputs(gym.make("Doors-v0"))
    for task, inputs, actions in zip(
        TASKS, batch.observations[:, 0], batch.actions[:, 0], strict=True
    ):
        env.set_task(task)
        seen = []
        for episode in actions.reshape(2, 3):
            seen += [env.reset()[0], *(env.step(action)[0] for action in episode)][:-1]
        np.testing.assert_equal(seen, inputs)
    assert inputs[0].tolist() == [0, 0, 0, 0, 0, 1]
