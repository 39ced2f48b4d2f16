"""Runs whose model learns the reward, termination or a memory."""

import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import meta_mb
from meta_mb import UserError
from meta_mb.cli import main
from meta_mb.core import METHODS
from meta_mb.runs import read_progress
from support import TINY, TINY_DHMBPO, TINY_PLANNER


def test_with_memory_and_discrete_spaces_a_stock_method_needs_nothing_added(capsys):
    settings = TINY | {"policy": {"cell": "gru", "cell_size": 8, "hidden_sizes": []}}
    settings |= {
        "collect": {"episodes": 100},
        "improve": {"tasks": 1, "rollouts": 200, "rivals": 0},
    }
    model = TINY["model"] | {"cell": "gru", "cell_size": 8, "window": 3, "learning_rate": 0.02}
    run = meta_mb.train("metrpo", "Recall-v0", total_steps=1200, **settings | {"model": model})
    assert "The model learns the reward and termination" in capsys.readouterr().out
    assert meta_mb.evaluate(run)["mean_return"] == 1  # without memory, 0.5


@pytest.mark.parametrize(
    ("env", "reward", "is_hinted"),
    [
        ("Pendulum-v1", "learned", True),
        ("HalfCheetah-v5", "auto", False),  # its reward can only be estimated
        ("HalfCheetah-v5", "learned", False),
    ],
)
def test_a_run_points_only_to_a_reward_function_that_it_could_use(env, reward, is_hinted):
    method = METHODS["metrpo"]
    with meta_mb.Environment(env) as opened:
        settings = method.defaults(opened.spec).merged({"model": {"reward": reward}})
        [note] = method.trainer_class()(opened, settings).notes()
    assert ("--model.reward auto would use" in note) == is_hinted


def rightwards(obs, action, next_obs, xp):
    return next_obs[..., 0]


def distance(obs, action, next_obs, xp):
    return -xp.abs(next_obs[..., 0])


def test_a_named_reward_that_disagrees_stops_the_run():
    def nearly(obs, action, next_obs, xp):
        return distance(obs, action, next_obs, xp) - 0.001 * action[..., 0]

    with pytest.raises(UserError, match=r"given function reward\(\) disagrees"):
        meta_mb.train("rs", reward=nearly, quiet=True, out="run", **TINY_PLANNER)
    assert not Path("run").exists()


class Surprising(gym.Wrapper):
    """Left of 0, where only a trained policy gets, it pays for going on, and ends further out.

    Its `reward` and `terminated` do not say so.
    """

    def step(self, action):
        obs, _, _, truncated, info = self.env.step(action)
        return obs, -float(obs[0]), bool(obs[0] < -0.7), truncated, info

    def terminated(self, obs, action, next_obs, xp):
        return next_obs[..., 0] < -99


@pytest.mark.parametrize("method", ["metrpo", "rs"])
def test_a_found_rule_is_learned_from_the_moment_that_it_disagrees(method):
    def make():
        return Surprising(gym.make("Slider-v0"))

    def count_warnings(progress):
        warned.append(re.findall(r"function (\w+)", " ".join(str(x.message) for x in caught)))

    settings = TINY if method == "metrpo" else {k: x for k, x in TINY_PLANNER.items() if k != "env"}
    settings = settings | {"total_steps": 700, "evaluation": {"episodes": 0}, "quiet": True}
    warned = []
    with pytest.warns(UserWarning, match="learns it instead") as caught:
        run = meta_mb.train(method, make, callbacks=count_warnings, **settings)
    assert (warned[0], warned[-1]) == ([], ["reward", "terminated"])
    assert min(row["EpisodeLength"] for row in read_progress(run)) < 20
    meta_mb.resume(run, 800, env=make, quiet=True)
    action, _ = meta_mb.load_policy(run).predict([-0.15, 7], deterministic=True)
    assert action < 3  # the stated reward would have it go right, with more than 3.5


def test_a_passed_reward_is_needed_again():
    run = meta_mb.train("rs", reward=distance, quiet=True, **TINY_PLANNER)
    for needy in (meta_mb.resume, meta_mb.evaluate):
        with pytest.raises(UserError, match=r"distance.*reward=\.\.\."):
            needy(run)
    assert meta_mb.resume(run, reward=distance, quiet=True) == run
    with pytest.raises(UserError, match="ppo has no model"):
        meta_mb.train("ppo", "Slider-v0", reward=rightwards)


def test_diagnose_draws_and_measures_a_model(trained, capsys):
    result = meta_mb.diagnose(trained("metrpo"), "model.svg", steps=8, stochastic=True)
    assert len(result["error"]) == 8
    assert 0 < result["error"][0] < result["error"][-1] < result["no_change"][-1] / 5
    assert main(["diagnose", str(trained("ars")), "--out", "none.png"]) == 2
    assert "holds no dynamics model" in capsys.readouterr().err


class Sale(gym.Env):
    """An action over 0.8 sells for 10 and ends the episode. No observation shows that."""

    observation_space = action_space = gym.spaces.Box(-1, 1, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step([0])[0], {}

    def step(self, action):
        sells, obs = bool(action[0] > 0.8), self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return obs, 10.0 * sells - 0.1 * float(action[0]) ** 2, sells, False, {}


def test_dhmbpo_earns_a_terminal_reward_and_its_model_pays_it_for_no_other_ending():
    settings = TINY_DHMBPO | {"env": Sale, "horizon": 10, "history": 0, "total_steps": 600}
    settings["model"] = settings["model"] | {"learning_rate": 0.02, "epoch_steps": 200}
    run = meta_mb.train("dhmbpo", quiet=True, **settings)
    assert meta_mb.evaluate(run, 10, env=Sale)["mean_return"] > 9.5
    model = meta_mb.load_model(run, terminated=lambda obs, action, *_: action[..., 0] < 0)
    (env := model.as_env(noise=False)).reset(seed=0)
    assert env.step([1.0])[1:3] == (pytest.approx(9.9, abs=0.3), False)
    assert env.step([-1.0])[1:3] == (pytest.approx(-0.1, abs=0.3), True)
