"""Ensembles on one-step episodes, and on more observations than a round has steps."""

import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import meta_mb
from meta_mb.core import Trajectories
from meta_mb.runs import read_progress
from meta_mb.stages.model_warm_up import ModelWarmUp
from support import assert_same_run

SMALL = {"quiet": True, "final_episodes": 0, "planner": {"horizon": 2, "rounds": 2, "particles": 2}}


class Bandit(gym.Env):
    """The best action is the context. Random play scores −2/3, and the best constant −1/3."""

    observation_space = action_space = gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.context = np.float32(self.np_random.uniform(-1, 1, 1))
        return self.context, {}

    def step(self, action):
        return self.context + 5, -float((action - self.context)[0] ** 2), False, False, {}


class Wide(gym.Env):
    """The action moves 400 observations alike."""

    observation_space, action_space = gym.spaces.Box(-50, 50, (400,)), gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.obs = np.zeros(400, np.float32)
        return self.obs, {}

    def step(self, action):
        self.obs = self.obs + action
        return self.obs, -abs(float(self.obs[0])), False, False, {}


def test_pets_learns_a_contextual_bandit():
    model = {"members": 2, "max_epochs": 2}
    meta_mb.train("pets", Bandit, horizon=1, total_steps=60, out="run", model=model, **SMALL)
    rows = read_progress("run")
    assert [x["n_timesteps"] for x in rows if x["ModelSteps"] > 0] == [20, 40, 60]
    assert np.mean([x["AverageReturn"] for x in rows[40:]]) > -0.05


def test_a_wide_model_waits_for_data_and_a_resumed_run_goes_on_waiting():
    model = {"members": 2, "max_epochs": 1, "hidden_sizes": [16], "batch_size": 32}
    settings = SMALL | {"horizon": 25, "collect": {"episodes": 10}, "model": model}
    settings |= {"evaluation": {"episodes": 1}}
    meta_mb.train("pets", Wide, total_steps=500, out="whole", **settings)
    meta_mb.train("pets", Wide, total_steps=250, out="parts", **settings)
    meta_mb.resume("parts", env=Wide, total_steps=500, quiet=True)
    assert_same_run("whole", "parts")
    first, second = read_progress("whole")
    assert np.isnan(first["ModelSteps"])
    assert second["ModelSteps"] == 500
    assert np.isnan(second.get("DivergedShare", np.nan))  # nothing was planned
    log = Path("whole/log.txt").read_text()
    assert re.search(r"250 real steps are too few .* Gathering 401(?s:.*)used from now on", log)


def steps(count, observations):
    flags = np.ones((1, 1, count), bool)
    obs, actions = np.zeros((1, 1, count, observations)), np.zeros((1, 1, count, 1))
    return [Trajectories(obs, actions, 0.0 * flags, obs, ~flags, ~flags, flags, {})]


@pytest.mark.parametrize(("observations", "fits"), [(499, [500, 1000, 2000, 4000]), (376, [100])])
def test_a_useless_wide_model_waits_for_twice_the_data_up_to_a_limit(observations, fits):
    warm_up, fitted = ModelWarmUp(), [0]
    for total in range(100, 9000, 100):
        if warm_up.is_enough(fitted[-1], steps(total - fitted[-1], observations)):
            fitted.append(total)
            if warm_up.may_act(1.0, total, observations + 1, is_fit_over=True):
                break
    assert fitted[1:] == fits
    assert ("used all the same" in warm_up.take_news()) == (len(fits) > 1)
