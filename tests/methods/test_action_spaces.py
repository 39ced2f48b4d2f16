"""Actions of any space, action masks, and the success rate."""

import json

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces

import meta_mb
from meta_mb.core import UserError
from meta_mb.environments.environment import Environment
from meta_mb.ops import distributions
from meta_mb.runs import read_progress
from meta_mb.runs.episodes import read_episodes
from support import trial

SPACES = [
    spaces.Discrete(3, start=-1),
    spaces.MultiDiscrete([[2, 3], [4, 1]], start=[[0, 1], [-1, 5]]),
    spaces.MultiBinary([2, 2]),
    spaces.Box(-4, 4, (2,), np.int64),
    spaces.Box(-0.1, 0.1, (1, 2), np.float64),
    spaces.Tuple([spaces.Discrete(2), spaces.Dict(a=spaces.MultiBinary(2))]),
    spaces.Dict(gear=spaces.Discrete(3, start=1), gas=spaces.Box(0, 0.1, (2,), np.float64)),
]


class Match(gym.Env):
    """Pays 1 for each of two dials that matches its lamp. One other setting of each is forbidden.

    Random allowed play scores about 0.83 a step, and the best 2.
    """

    observation_space = spaces.Box(0, 3, (2,), np.float32)

    def __init__(self, dials=2, masks_in="info"):
        self.counts = [3, 4][:dials]
        self.action_space = spaces.MultiDiscrete(self.counts) if dials > 1 else spaces.Discrete(3)
        self.masks_in = masks_in
        if masks_in == "method":
            self.action_masks = lambda: np.concatenate(self.masks)

    def draw(self):
        self.lamps = self.np_random.integers(2, size=2)
        shifts = self.np_random.integers(1, 3, size=2)
        self.masks = tuple(
            np.arange(n) != (lamp + shift) % n
            for n, lamp, shift in zip(self.counts, self.lamps, shifts, strict=False)
        )
        mask = self.masks if len(self.masks) > 1 else self.masks[0]
        return np.float32(self.lamps), {"action_mask": mask} if self.masks_in == "info" else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.draw()

    def step(self, action):
        action = np.ravel(action)
        assert all(mask[x] for mask, x in zip(self.masks, action, strict=True)), "forbidden"
        reward = float(np.sum(action == self.lamps[: len(action)]))
        obs, info = self.draw()
        return obs, reward, False, False, info


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_random_actions_arrive_in_the_space_and_reach_all_of_it(space, rng):
    seen = []

    class Listener(Match):
        def __init__(self):
            super().__init__(masks_in=None)
            self.action_space = space

        def step(self, action):
            seen.append(action)
            return self.draw()[0], 0.0, False, False, {}

    with Environment(Listener, horizon=300) as env:
        batch, rows = env.batch(1), np.arange(1)
        batch.reset(rng, rows)
        for _ in range(300):
            batch.step(env.spec.random_actions((1,), rng, None), rows)
    space.seed(0)
    ours, theirs = (
        np.array([spaces.flatten(space, x) for x in actions])
        for actions in (seen, [space.sample() for _ in range(300)])
    )
    assert all(space.contains(x) for x in seen)
    for extreme in (np.min, np.max):
        np.testing.assert_allclose(extreme(ours, axis=0), extreme(theirs, axis=0), atol=0.01)


def test_a_factored_distribution_is_the_categorical_over_all_combinations(rng):
    first, second = rng.normal(size=(2, 1, 2, 3)).astype(np.float32)
    p, q = (np.outer(*tf.nn.softmax(x[0])) for x in (first, second))
    ours, other = ({"factors": tf.constant(x)} for x in (first, second))
    sample = np.float32([[0, 0, 1, 0, 1, 0]])
    found = [
        distributions.log_likelihood(ours, sample),
        distributions.entropy(ours),
        distributions.kl_divergence(ours, other),
    ]
    wanted = [np.log(p[2, 1]), -np.sum(p * np.log(p)), np.sum(p * np.log(p / q))]
    np.testing.assert_allclose(np.ravel(found), wanted, 1e-4)


def run_on_match(method, steps, **changes):
    settings = trial(method)[0] | {"env": Match, "horizon": 10, "total_steps": steps}
    return meta_mb.train(method, quiet=True, **settings | changes)


@pytest.mark.parametrize(("method", "masks_in"), [("ppo", "info"), ("trpo", "method")])
def test_masked_factors_are_learned(method, masks_in):
    run = run_on_match(method, 8000, env_kwargs={"masks_in": masks_in}, record=True)
    assert np.mean(json.loads((run / "final.json").read_text())["returns"]) > 18
    policy = meta_mb.load_policy(run)
    assert policy.predict(observation=[1, 0], deterministic=True)[0].tolist() == [1, 0]
    only = [0, 0, 1, 0, 0, 0, 1]
    assert policy.predict([[1, 0]] * 2, action_masks=only)[0].tolist() == [[2, 3]] * 2
    with pytest.raises(UserError, match="7 truth values"):
        policy.predict([1, 0], action_masks=only[1:])

    steps = read_episodes(run / "episodes", policy.policy.spec)
    steps["actions"][4, 1] = 0.5
    np.savez("halves.npz", **steps)
    with pytest.raises(UserError, match="row 4 is no whole number"):
        run_on_match("metrpo", 1, data="halves.npz")


@pytest.mark.parametrize(("method", "dials"), [("metrpo", 2), ("ars", 2), ("rs", 1)])
def test_no_forbidden_action_is_taken_without_a_masked_gradient(method, dials):
    run = run_on_match(method, 100, env_kwargs={"dials": dials})
    assert read_progress(run)[-1]["n_timesteps"] >= 100


def test_an_episode_succeeds_if_any_of_its_steps_does():
    class Lucky(Match):
        """Every fourth episode succeeds, in its second step alone."""

        episodes = 0

        def reset(self, **options):
            self.time, self.number, Lucky.episodes = 0, Lucky.episodes, Lucky.episodes + 1
            return super().reset(**options)

        def step(self, action):
            self.time += 1
            *rest, info = super().step(action)
            return *rest, info | {"success": self.time == 2 and self.number % 4 == 0}

    sampling = {"copies": 4, "segment": 3, "rounds": 10}
    run = run_on_match("vpg", 120, env=Lucky, sampling=sampling)
    assert read_progress(run)[0]["SuccessRate"] == 0.25
    assert meta_mb.evaluate(run, env=Lucky, episodes=8)["success_rate"] == 0.25


def test_a_mask_may_be_a_dict_like_its_space_and_is_refused_beside_a_box(rng):
    class Masked(Match):
        def __init__(self, other):
            super().__init__()
            self.action_space = spaces.Dict(a=spaces.Discrete(2), b=other)

        def draw(self):
            return np.zeros(2, np.float32), {"action_mask": {"b": [1, 1, 0], "a": [0, 1]}}

    with Environment(lambda: Masked(spaces.Discrete(3))) as env:
        env.batch(1).reset(rng, row := np.arange(1))
        assert env.batch(1).forbidden(row)[0].tolist() == [1, 0, 1, 0, 0, 1]
    refusal = pytest.raises(UserError, match="also has a Box")
    with Environment(lambda: Masked(spaces.Box(0, 1))) as env, refusal:
        env.batch(1).reset(rng, row)
