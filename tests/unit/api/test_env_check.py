"""`check-env` on environments that each have one fault."""

import gymnasium as gym
import numpy as np
import pytest

import meta_mb
from meta_mb.cli import main
from meta_mb.core import METHODS
from toy_envs import Doors, Slider


class Sound(Slider):
    def reset(self, **options):
        return super().reset(**options)[0].copy(), {}

    def step(self, action):
        obs, *rest = super().step(action)
        return obs.copy(), *rest


class Unseeded(Sound):
    def reset(self, seed=None, options=None):
        return super().reset()


class WrongReward(Sound):
    def reward(self, obs, action, next_obs, xp):
        return next_obs[..., 0]


class WrongEnding(Sound):
    def terminated(self, obs, action, next_obs, xp):
        return next_obs[..., 0] > 1.5


class NumPyReward(Sound):
    def reward(self, obs, action, next_obs, xp):
        return -np.abs(next_obs[..., 0])


class OldStep(Sound):
    def step(self, action):
        return super().step(action)[:4]


class Narrow(Sound):
    observation_space = gym.spaces.Box(-1, 1, (2,))


class Text(Sound):
    observation_space = gym.spaces.Text(4)


class OneTask(Doors):
    def sample_tasks(self, count, rng):
        return [{"door": 1}] * count


class Deaf(Doors):
    def step(self, action):
        self.task, task = {"door": 1}, self.task
        result, self.task = super().step(action), task
        return result


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        (Sound, {}),
        (Doors, {}),
        (Slider, {"arrays": "warning"}),
        (Unseeded, {"seeding": "warning"}),
        (Narrow, {"steps": "warning"}),
        (WrongReward, {"reward": "problem"}),
        (WrongEnding, {"terminated": "problem"}),
        (NumPyReward, {"compiling": "problem"}),
        (OldStep, {"steps": "problem"}),
        (lambda: Sound("nan"), {"steps": "problem"}),
        (lambda: Sound("crash"), {"steps": "problem"}),
        (Text, {"spaces": "problem"}),
        (OneTask, {"tasks": "problem"}),
        (Deaf, {"tasks": "warning"}),
        (lambda: Doors(redraws=True), {"tasks": "problem"}),
    ],
)
def test_each_fault_is_found_and_no_other(env, expected):
    findings = meta_mb.check_env(env, horizon=20)["findings"]
    assert {x["topic"]: x["level"] for x in findings if x["level"] != "ok"} == expected


def test_the_methods_suit_the_spaces_and_the_tasks():
    assert set(meta_mb.check_env("Doors-v0")["refused"]) == {
        "dhmbpo",
        "mbpo",
        "svg",
        "pets",
        "meta-dhmbpo",
        "pearl",
        "mopo",
        "rebrac",
    }
    meta = {"promp", "maml", "emaml", "vpg-maml", "dice-maml", "rl2", "pearl"}
    assert set(meta_mb.check_env("Pendulum-v1")["methods"]) == METHODS.keys() - meta


def test_the_command_ends_with_the_methods_and_needs_no_time_limit(capsys):
    assert main(["check-env", "Endless-v0"]) == 0
    methods = meta_mb.check_env("Endless-v0", horizon=5)["methods"]
    assert "mbmpo" in methods
    assert capsys.readouterr().out.splitlines()[-1] == f"Methods that can run: {', '.join(methods)}"


def test_what_is_taken_for_an_image_is_named():
    findings = meta_mb.check_env("Lamps-v0", {"shape": (4, 36, 40)})["findings"]
    [image] = [x["message"] for x in findings if x["topic"] == "images"]
    assert image == "Found an image of 36 by 40, 4 deep"
