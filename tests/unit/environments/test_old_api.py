"""Environments in the old Gym's form, and those that cannot be built."""

import sys
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

import meta_mb
from meta_mb import UserError

CURE = "old Gym.*terminated, truncated.*shimmy"


class New(gym.Env):
    observation_space = action_space = gym.spaces.Box(-1, 1, (3,))

    def reset(self, seed=None, options=None):
        return np.zeros(3, np.float32), {}

    def step(self, action):
        return np.zeros(3, np.float32), 0.0, False, False, {}


class FourValues(New):
    def step(self, action):
        return np.zeros(3, np.float32), 0.0, False, {}


class NoInfo(New):
    def reset(self, seed=None, options=None):
        return np.zeros(3, np.float32)


class NoSeed(New):
    def reset(self):
        return np.zeros(3, np.float32)


class Foreign:
    step = reset = None


def wrapped(env):
    return gym.wrappers.TimeLimit(gym.wrappers.FlattenObservation(env), 5)


def take_a_step(build):
    with meta_mb.Environment(build, horizon=5) as env:
        batch, rows = env.batch(1), np.array([0])
        batch.reset_seeded([0], rows, None)
        batch.step(np.zeros((1, 3)), rows)


@pytest.mark.parametrize("wrap", [lambda env: env, wrapped])
@pytest.mark.parametrize("kind", [FourValues, NoInfo, NoSeed])
def test_the_old_form_is_named_with_or_without_wrappers(kind, wrap):
    with pytest.raises(UserError, match=CURE):
        take_a_step(lambda: wrap(kind()))
    assert (
        "old Gym" in meta_mb.check_env(lambda: wrap(kind()), horizon=5)["findings"][-1]["message"]
    )


def test_an_environments_own_bug_is_not_taken_for_the_old_form():
    class Buggy(New):
        def step(self, action):
            _, _ = action

    with pytest.raises(meta_mb.RunError, match="too many values"):
        take_a_step(lambda: wrapped(Buggy()))


def test_the_old_base_class_and_registry_are_named(monkeypatch):
    spec = gym.envs.registration.EnvSpec("Foreign-v0", Foreign)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    monkeypatch.setitem(sys.modules, "gym.envs.registration", SimpleNamespace(registry={"Old-v0"}))
    for source in (Foreign, "Foreign-v0", "Old-v0"):
        with pytest.raises(UserError, match=CURE):
            meta_mb.Environment(source)


def unfinished():
    raise NotImplementedError


def chained():
    raise RuntimeError from OSError("no licence")


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (unfinished, r"NotImplementedError at .*test_old_api.py, line \d+, in unfinished"),
        (chained, "from OSError: no licence"),
        (sys.exit, "it called sys.exit"),
    ],
)
def test_a_failure_without_a_text_still_gives_its_cause(build, cause):
    with pytest.raises(UserError, match=cause):
        meta_mb.Environment(build)
