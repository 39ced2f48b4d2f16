"""Environments without a time limit, and with a very long one. Random search compiles nothing."""

import json
import os
import signal
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box

import meta_mb
from meta_mb.core import Interrupted, settings
from meta_mb.core.settings import step_limits
from meta_mb.runs import signals
from meta_mb.runs.progress import read_progress

SEARCH = {"algo": {"directions": 1}, "evaluation": {"episodes": 1}, "quiet": True, "out": "run"}


class Meter(gym.Env):
    """Shows the time and pays 1 a step, so a return is a length."""

    observation_space = Box(0, np.inf, (1,), np.float32)
    action_space = Box(-1, 1, (1,), np.float32)

    def __init__(self, ends=None, terminates=False, on_step=lambda: None):
        self.ends, self.terminates, self.on_step = ends, terminates, on_step

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.on_step()
        self.time += 1
        over = self.time == self.ends
        ends = (over, False) if self.terminates else (False, over)
        return np.array([self.time], np.float32), 1.0, *ends, {}


def outcome():
    return json.loads(Path("run/final.json").read_text())


@pytest.fixture
def brief_scores(monkeypatch):
    monkeypatch.setattr(step_limits, "_SCORED_STEPS", 3000)


@pytest.mark.parametrize("terminates", [False, True])
def test_an_environment_ends_its_own_episodes(terminates):
    def make():
        return Meter(70, terminates)

    run = meta_mb.train("ars", make, total_steps=1, **SEARCH)
    [row] = read_progress(run)
    assert row["AverageReturn"] == row["EpisodeLength"] == row["EvalReturn"] == 70
    assert outcome()["returns"] == [70] * 20
    assert "cut_at" not in outcome()
    assert meta_mb.evaluate(run, 3, env=make) == {"mean_return": 70, "returns": [70] * 3}
    assert meta_mb.collect(run, "steps.npz", 2, env=make)["steps"] == 140


@pytest.mark.filterwarnings("ignore:.*cut after")
@pytest.mark.parametrize(("horizon", "cut_at"), [(None, 3000), (10**9, 600)])
def test_a_task_that_never_ends_is_scored_on_cut_episodes_and_says_so(
    horizon, cut_at, brief_scores
):
    run = meta_mb.train("ars", Meter, horizon=horizon, total_steps=1, **SEARCH)
    [row] = read_progress(run)
    assert row["EvalReturn"] == row["EvalCutAt"]
    assert (outcome()["returns"], outcome()["cut_at"]) == ([cut_at], cut_at)
    assert f"Episodes were cut after {cut_at} steps" in Path("run/log.txt").read_text()
    with pytest.warns(UserWarning, match=f"cut after {cut_at} steps"):
        assert meta_mb.evaluate(run, env=Meter)["cut_at"] == cut_at
    assert meta_mb.evaluate(run, 1, env=Meter, horizon=3001)["returns"] == [3001]


@pytest.mark.parametrize("method", meta_mb.core.METHODS.own)
def test_the_defaults_for_a_year_of_steps_are_affordable(method):
    with meta_mb.Environment(Meter, horizon=35_040) as env:
        defaults = meta_mb.core.METHODS[method].defaults(env.spec).merged({"total_steps": 5000})
        [limits] = [x["step_limits"] for x in defaults.for_episodes(env.spec) if "step_limits" in x]
    assert (limits["rollout"], limits["evaluation"]) == (200, 1000)
    if method in ("pets", "rs") or isinstance(defaults, settings.LatentRunSettings):
        assert limits["final"] == 1000
    elif method in ("ppo", "sac", "mbmpo"):
        assert limits["final"] is None


@pytest.mark.filterwarnings("ignore:.*cut after")
@pytest.mark.parametrize(("moment", "kept"), [(51, 52), (500, 400), (2000, 400)])
def test_a_signal_ends_training_evaluation_or_the_final_score(moment, kept, monkeypatch):
    """Two episodes are cut after 200 steps, one is evaluated for 1000, and one is scored."""
    monkeypatch.setattr(signals, "_GRACE", 0)
    taken = []

    def count():
        taken.append(None)
        if len(taken) == moment:
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(0.01)

    def make():
        return Meter(on_step=count)

    with pytest.raises(Interrupted):
        meta_mb.train("ars", make, horizon=2500, total_steps=400, final_episodes=1, **SEARCH)
    assert len(taken) < moment + 10
    assert read_progress(Path("run"))[-1]["n_timesteps"] == kept
    assert not Path("run/final.json").exists()
    meta_mb.resume("run", env=make, quiet=True)
    assert outcome()["returns"] == [2500]


def test_an_episode_that_is_cut_counts_as_a_success_if_it_had_one(brief_scores):
    class Lucky(Meter):
        def step(self, action):
            return *super().step(action)[:4], {"is_success": self.time == 5}

    run = meta_mb.train("ars", lambda: Lucky(9), total_steps=1, **SEARCH)
    with pytest.warns(UserWarning, match="cut"):
        assert meta_mb.evaluate(run, env=Lucky)["success_rate"] == 1
