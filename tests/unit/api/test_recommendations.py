"""What `check-env` says that methods further need, and which it recommends."""

import pytest

import meta_mb
from meta_mb.api import env_check
from meta_mb.cli import main
from meta_mb.environments.family import is_family


@pytest.fixture
def unbuilt(monkeypatch):
    """Leave out the slow part: building every trainer, which refuses what needs a task family."""

    def refusals(env):
        for name, method in env_check.METHODS.items():
            lacks_tasks = name == "promp" and not is_family(env.first)
            if lacks_tasks or env.spec.action_kind not in method.actions:
                yield name, "no"

    monkeypatch.setattr(env_check, "_refusals", refusals)
    monkeypatch.setattr(env_check, "_compiling", lambda env: [])


@pytest.mark.parametrize(
    ("env", "method"),
    [("CartPole-v1", "ppo"), ("Pendulum-v1", "sac"), ("MetaMB/PixelPoint-v0", "dreamer")],
)
def test_the_recommendation_suits_the_spaces(env, method, unbuilt):
    result = meta_mb.check_env(env)
    assert result["recommended"]["method"] == method
    assert result["needs"].keys() == {"gail", "curriculum"}


def test_the_command_prints_the_needs_and_one_recommendation(capsys, unbuilt):
    assert main(["check-env", "MetaMB/Point2D-v0"]) == 0
    printed = capsys.readouterr().out
    assert "gail also needs demonstrations: give --demos" in printed
    assert printed.count("Start with") == printed.count("Start with promp") == 1
