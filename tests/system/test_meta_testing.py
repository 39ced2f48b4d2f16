"""Adapting trained policies to tasks, from the command line and from Python."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import imageio.v2 as imageio
import numpy as np
import pytest

import meta_mb
from meta_mb import UserError
from meta_mb.cli import main
from toy_envs import Doors


@pytest.fixture(params=["promp", "rl2"])
def run(request, trained):
    return shutil.copytree(trained(request.param), "run")


def score(policy, door, episodes=1):
    """The last of some episodes, through `predict`, as a user would run them."""
    env = gym.make("Doors-v0")
    env = meta_mb.RL2Inputs(env) if policy.policy.recurrent else env
    env.get_wrapper_attr("set_task")({"door": door})
    state = None
    for _ in range(episodes):
        obs, total, done = env.reset()[0], 0, False
        while not done:
            action, state = policy.predict(obs, state, deterministic=True)
            obs, reward, done, *_ = env.step(action)
            total += reward
    return total


def test_eval_reports_and_plots_every_step(run, capsys):
    assert main(["eval", run, "--adapt-steps", "2", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    before, first, second = result["returns_by_step"]
    assert before < 2.3 < 2.8 < min(first, second)
    assert result["mean_return"] == second == pytest.approx(np.mean(result["returns"]))
    assert (len(result["tasks"]), len(result["returns"])) == (40, 120)
    assert imageio.imread("run/adaptation.png").std() > 0


def test_named_tasks_are_used_and_the_adapted_policy_is_kept(run, capsys):
    Path("tasks.json").write_text('[{"door": 3}, {"door": 1}]')
    flags = ["--tasks", "tasks.json", "--episodes", "5", "--save-adapted", "three.npz", "--json"]
    assert main(["eval", run, *flags]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["tasks"], result["returns"]) == ([{"door": 3}, {"door": 1}], [3] * 5)
    assert score(meta_mb.load_policy("three.npz"), 3) == 3
    again = meta_mb.evaluate("three.npz", 2)
    assert (again["tasks"], again["returns"], again["mean_return"]) == ([{"door": 3}], [3, 3], 3)


def test_a_loaded_policy_adapts_to_a_task_and_stays_as_it_was(run):
    policy = meta_mb.load_policy(run)
    before = [score(policy, door) for door in (1, 2, 3)]
    worst = 1 + int(np.argmin(before))
    assert score(meta_mb.adapt(policy, {"door": worst}), worst) == 3 > min(before)
    assert [score(policy, door) for door in (1, 2, 3)] == before


def test_play_shows_before_and_after(run, capsys):
    assert main(["play", run, "--video", "film.mp4"]) == 0
    out = capsys.readouterr().out
    assert 'Task: {"door": ' in out
    assert "Episode 1 before adapting" in out
    assert "Episode 1 after adapting: return 3.0" in out
    assert len(imageio.mimread("film.mp4")) == 6


def test_rl2_owes_its_gain_to_its_state(trained):
    run = trained("rl2")
    policy = meta_mb.load_policy(run)
    assert [score(policy, door, episodes=2) for door in (1, 2, 3)] == [3, 3, 3]
    assert meta_mb.evaluate(run, clear_state=True)["mean_return"] < 2.3
    obs = np.float32([[0, 0, 0, 0, 0, 1]] * 2)
    _, fresh = policy.predict(obs)
    _, state = policy.predict(obs, fresh, episode_start=[True, False])
    assert (state == fresh).all(axis=1).tolist() == [True, False]
    with pytest.raises(UserError, match="its space has"):
        policy.predict([0.0, 0.0])


def test_evaluation_draws_the_test_tasks(trained):
    class Split(Doors):
        def sample_test_tasks(self, count, rng):
            return [{"door": 2}] * count

    assert meta_mb.evaluate(trained("rl2"), 3, env=Split)["tasks"] == [{"door": 2}] * 3


def test_tasks_reach_the_environment_in_its_own_form(trained):
    class Arrays(Doors):
        def sample_tasks(self, count, rng):
            return [{7: (np.array([1.0]), "x")}] * count

        def set_task(self, task):
            assert isinstance(task[7], tuple)
            self.task = {"door": int((2 * task[7][0]).item())}

    Path("tasks.json").write_text('[{"7": [[1.5], "x"]}]')
    for tasks, door in [(None, 1), ("tasks.json", 1.5)]:
        result = meta_mb.evaluate(trained("rl2"), 1, env=Arrays, tasks=tasks, save_adapted="a.npz")
        assert (result["tasks"], result["returns"]) == ([{"7": [[door], "x"]}], [3])
    assert meta_mb.evaluate("a.npz", 1, env=Arrays)["returns"] == [3]


def test_an_mbmpo_policy_adapts_to_the_real_environment_on_request(trained):
    policy = meta_mb.load_policy(trained("mbmpo"))
    assert "returns_by_step" not in meta_mb.evaluate(policy, 2)
    assert (
        len(meta_mb.evaluate(policy, 2, adapt_steps=1, save_adapted="a.npz")["returns_by_step"])
        == 2
    )
    assert (meta_mb.load_policy("a.npz").params["w0"] != policy.params["w0"]).any()


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("ars", {"adapt_steps": 1}, "does not adapt"),
        ("mbmpo", {"tasks": [1]}, "needs a family of tasks"),
        ("rl2", {"adapt_episodes": 5}, "takes no gradient steps"),
        ("promp", {"clear_state": True}, "adapts by remembering, not for promp"),
        ("promp", {"tasks": [{"door": 7}]}, "there are three doors"),
        ("promp", {"tasks": {"door": 1}}, "must be a JSON list"),
        ("promp", {"tasks": "absent.json"}, "cannot read absent.json"),
        ("promp", {"tasks": [{"door": 1}] * 3, "episodes": 2}, "too few for 3 tasks"),
        ("promp", {"adapt_steps": 0, "save_adapted": "a.npz"}, "no adapted policy"),
        ("promp", {"save_adapted": "run/snapshots/latest.npz"}, "choose another name"),
    ],
)
def test_a_request_that_cannot_be_met_is_explained(method, options, message, trained):
    with pytest.raises(UserError, match=message):
        meta_mb.evaluate(shutil.copytree(trained(method), "run"), **options)
