"""Training on a user's wrappers, spaces and families."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import meta_mb
from meta_mb import UserError
from meta_mb.runs import read_progress
from support import TINY, TINY_GRADIENT
from toy_envs import Counter, Doors, Repeat


def test_runs_under_a_repeat_are_imagined_and_scored_at_their_real_length():
    def make():
        return Repeat(gym.wrappers.TransformReward(gym.make("Slider-v0"), lambda _: 1))

    with pytest.warns(UserWarning, match="learns it instead"):
        run = meta_mb.train("metrpo", make, total_steps=50, quiet=True, **TINY)
    row = read_progress(run)[-1]
    assert (row["EpisodeLength"], row["AverageReturn"]) == (5, 20)
    assert row["ImaginedReturn"] == pytest.approx(20)
    assert meta_mb.evaluate(run, 2, env=make)["returns"] == [20, 20]


def test_fractions_in_a_space_of_bytes_reach_the_replay():
    def make():
        return gym.wrappers.TransformObservation(
            gym.wrappers.TimeLimit(Counter(), 3),
            lambda obs: obs if obs[0] < 7 else obs + 0.5,
            gym.spaces.Box(0, 255, (1,), np.uint8),
        )

    settings = {"sampling": {"segment": 1, "rounds": 90}, "final_episodes": 0, "quiet": True}
    run = meta_mb.train("sac", make, total_steps=90, **settings)
    stored = meta_mb.runs.read_snapshot(run).arrays["executor"]["stages"]["learn"]["buffer"]
    seen = stored["columns"]["next_observations"]
    assert set(seen[seen >= 7]) == {7.5, 8.5, 9.5, 10.5}


class HeldOut(Doors):
    def sample_tasks(self, count, rng):
        return [{"door": int(door)} for door in rng.integers(1, 3, count)]

    def sample_test_tasks(self, count, rng):
        return [{"door": 3}] * count

    def step(self, action):
        return super().step(action)[0], self.task["door"], self.steps == 3, False, {}


@pytest.mark.parametrize("method", ["ppo", "ars"])
def test_a_plain_method_draws_a_task_for_each_episode_and_is_scored_on_test_tasks(method):
    small = {"sampling": {"segment": 60}} if method == "ppo" else {"algo": {"episodes": 60}}
    run = meta_mb.train(method, HeldOut, horizon=3, total_steps=1, quiet=True, **small)
    [row] = read_progress(run)
    assert row["AverageReturn"] == pytest.approx(4.5, abs=0.6)  # one door would give 3 or 6
    assert row["EvalReturn"] == meta_mb.evaluate(run, env=HeldOut)["mean_return"] == 9


class Structured(gym.Env):
    """One step, which pays for a matrix of actions that has the sign of `side`."""

    observation_space = spaces.Dict(
        side=spaces.Discrete(2, start=1), more=spaces.Tuple([spaces.Box(0, 1, (2, 2))])
    )
    action_space = spaces.Box(-2, 2, (2, 1), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.obs = {"side": self.np_random.integers(1, 3), "more": (np.ones((2, 2)),)}
        return self.obs, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.obs, action.mean() * (2 * self.obs["side"] - 3), True, False, {}


def test_a_policy_learns_on_a_dict_and_takes_and_gives_the_environments_own_forms():
    run = meta_mb.train(
        "ppo",
        quiet=True,
        **TINY_GRADIENT
        | {"env": Structured, "horizon": 1, "total_steps": 4000, "algo": {"learning_rate": 0.02}},
    )
    policy, more = meta_mb.load_policy(run), (np.ones((2, 2)),)
    assert policy.predict({"side": 1, "more": more}, deterministic=True)[0].tolist() == [[-2], [-2]]
    batch = {"side": np.array([1, 2]), "more": (np.ones((2, 2, 2)),)}
    assert policy.predict(batch, deterministic=True)[0].mean(axis=(1, 2)).tolist() == [-2, 2]
    for obs, message in [
        ({"side": 1}, "no part 'more'"),
        ({"side": 3, "more": more}, "outside its space"),
    ]:
        with pytest.raises(UserError, match=message):
            policy.predict(obs)
