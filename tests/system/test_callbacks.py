"""Logging more and stopping early, on an environment that comes from a function."""

import gymnasium as gym
import numpy as np
import pytest

import meta_mb
from meta_mb import UserError
from meta_mb.runs import read_progress, read_snapshot
from meta_mb.runs.outcome import read_outcome
from support import assert_same_run
from toy_envs import Slider


def factory():
    return gym.wrappers.TimeLimit(Slider(), 20)


def train(out, callbacks):
    return meta_mb.train("ars", factory, out=out, total_steps=800, callbacks=callbacks, quiet=True)


def log_push(progress):
    progress.log("Push", progress.policy.predict([1, 7], deterministic=True)[0][0])


def test_a_callback_logs_and_stops_and_the_run_can_go_on():
    run = train("a", [log_push, lambda progress: progress.row["Itr"] == 1 and progress.stop()])
    rows = read_progress(run)
    assert len(rows) == 2
    assert rows[-1]["Push"] == meta_mb.load_policy(run).predict([1, 7], deterministic=True)[0][0]
    assert read_outcome(run).n_timesteps == rows[-1]["n_timesteps"]
    meta_mb.resume(run, env=factory, callbacks=log_push, quiet=True)
    assert_same_run(run, train("b", log_push))


@pytest.mark.parametrize(
    ("callback", "error"),
    [
        (lambda progress: 1 / 0, ZeroDivisionError),
        (lambda progress: progress.log("Itr", 5), UserError),
        (lambda progress: progress.log("=cmd", 5), UserError),
        (lambda progress: progress.log("Many", np.ones(2)), UserError),
    ],
)
def test_a_failing_callback_loses_no_iteration(callback, error):
    with pytest.raises(error):
        train("a", callback)
    assert read_snapshot("a").counters["iterations"] == len(read_progress("a")) == 1
