"""DeepMind's control suite."""

import sys

import gymnasium as gym
import pytest

import meta_mb
from meta_mb import UserError
from meta_mb.methods.dreamer.policy import DreamerPolicy


def test_a_control_suite_task_has_its_own_time_limit_which_a_horizon_replaces(rng):
    name = "dm_control/cartpole-swingup-v0"
    with meta_mb.Environment(name) as env:
        assert (env.spec.horizon, env.spec.observation_size) == (1000, 5)
    with meta_mb.Environment(name, horizon=1010) as env:
        batch = meta_mb.Sampler(env, DreamerPolicy(env.spec)).sample_random(1, rng)
    assert batch.valid.sum() == 1010
    with pytest.raises(UserError, match=name):
        meta_mb.Environment("dm_control/cartpole-swing-v0")
    assert name in gym.registry


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "shimmy", None)
    with pytest.raises(UserError, match=r"pip install 'meta-mb\[dm-control\]'"):
        meta_mb.Environment("dm_control/cartpole-swingup-v0")
