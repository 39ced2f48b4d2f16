"""What `check-env` says that methods further need, which it recommends, and which `train` takes."""

import json
from pathlib import Path

import pytest

import meta_mb
from meta_mb.api import env_check, training
from meta_mb.cli import main
from meta_mb.core import METHODS
from meta_mb.environments.family import is_family
from toy_envs import Slider

ADVISED = [("CartPole-v1", "ppo"), ("Pendulum-v1", "dhmbpo"), ("MetaMB/PixelPoint-v0", "dreamer")]


@pytest.fixture
def unbuilt(monkeypatch):
    """Leave out the slow part: building every trainer, which refuses what needs a task family."""

    def refusals(env):
        for name, method in env_check.METHODS.items():
            lacks_tasks = name in ("promp", "meta-dhmbpo") and not is_family(env.first)
            if lacks_tasks or env.spec.action_kind not in method.actions:
                yield name, "no"

    monkeypatch.setattr(env_check, "_refusals", refusals)
    monkeypatch.setattr(env_check, "_compiling", lambda env: [])


@pytest.mark.parametrize(("env", "method"), ADVISED)
def test_the_recommendation_suits_the_spaces(env, method, unbuilt):
    result = meta_mb.check_env(env)
    assert result["recommended"]["method"] == method
    assert result["needs"].keys() == {"gail", "curriculum", "bc"} | (
        {"mopo", "rebrac"} & {*result["methods"]}
    )


def test_the_command_prints_the_needs_and_one_recommendation(capsys, unbuilt):
    assert main(["check-env", "MetaMB/Point2D-v0"]) == 0
    printed = capsys.readouterr().out
    assert "gail also needs demonstrations: give --demos" in printed
    assert printed.count("Start with") == printed.count("Start with meta-dhmbpo") == 1


@pytest.fixture
def untrained(monkeypatch):
    """Gives the `params.json` of a run that stops before it trains."""
    monkeypatch.setattr(training, "_run", lambda *arguments: None)
    return lambda: json.loads(Path("run/params.json").read_text())


@pytest.mark.parametrize(
    ("env", "method"), [*ADVISED, ("MetaMB/Point2D-v0", "meta-dhmbpo"), ("Doors-v0", "promp")]
)
def test_with_no_method_named_train_takes_that_one_and_says_why(env, method, untrained, capsys):
    assert main(["train", "--env", env, "--seed", "3", "--out", "run"]) == 0
    assert (untrained()["method"], untrained()["seed"]) == (method, 3)
    said = capsys.readouterr().out
    assert said.startswith(f"Chose {method} for ")
    assert METHODS[method].recommendation.reason in said
    assert said in Path("run/log.txt").read_text()


def test_choosing_opens_a_robot_once_and_keeps_the_methods_own_settings(untrained):
    opened = []

    def robot():
        opened.append(Slider())
        return opened[-1]

    meta_mb.train(env=robot, horizon=9, env_instances=1, algo={"discount": 0.5}, out="run")
    assert (len(opened), untrained()["algo"]["discount"]) == (1, 0.5)


def test_a_method_in_the_settings_file_is_not_chosen_anew(untrained, capsys):
    Path("mine.yaml").write_text("method: ars\nenv: Pendulum-v1")
    assert main(["train", "--config", "mine.yaml", "--out", "run"]) == 0
    assert (untrained()["method"], capsys.readouterr().out) == ("ars", "")


def test_a_methods_own_flag_needs_its_name(capsys):
    assert main(["train", "--env", "Pendulum-v1", "--algo.discount", "0.9"]) == 2
    assert "name it first" in capsys.readouterr().err


@pytest.mark.parametrize(("model", "wanted"), [({}, "auto"), ({"reward": "learned"}, "learned")])
def test_a_passed_function_replaces_what_is_learned_by_default(model, wanted, untrained):
    meta_mb.train("dhmbpo", "Slider-v0", reward=Slider().reward, model=model, out="run")
    assert [untrained()["model"][x] for x in ("reward", "terminated")] == [wanted, "learned"]
