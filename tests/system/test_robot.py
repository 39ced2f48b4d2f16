"""Hardware: faults, time-outs and pacing."""

import signal
import time
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import meta_mb
from meta_mb import Environment, GaussianMLPPolicy, RunError, Sampler, UserError
from meta_mb.core.settings import RobotSettings
from meta_mb.runs import read_progress
from meta_mb.runs.episodes import read_episodes
from meta_mb.samplers.streams import SegmentStream
from support import TINY, TINY_MODEL, finish, python
from toy_envs import Counter, Slider
from toy_robots import Robot, events

HASTY = RobotSettings(step_timeout=0.5, reset_timeout=0.5, reconnects=2, reconnect_wait=0)


def robot(**trouble):
    return Environment(Robot, trouble, 20, 1, robot=HASTY)


def episodes(env, count, rng):
    return Sampler(env, GaussianMLPPolicy(env.spec)).sample_random(count, rng)


@pytest.mark.parametrize(("trouble", "cause"), [("error", "cable"), ("hang", "within 0.5 s")])
def test_after_a_fault_the_steps_are_kept_and_the_robot_is_reconnected(trouble, cause, rng):
    with robot(trouble=trouble, at=27) as env, pytest.warns(UserWarning, match=f"{cause}.*1 of 2"):
        batch = episodes(env, 3, rng)
    assert batch.valid[0].sum(-1).tolist() == [20, 7, 20]
    assert np.argwhere(batch.truncated[0] & batch.valid[0]).tolist() == [[0, 19], [1, 6], [2, 19]]
    assert [kind for kind, *_ in events() if kind in ("open", "close")] == ["open", "close"] * 2


def test_an_episode_that_fails_at_its_first_step_is_run_again(rng):
    with robot(trouble="error", at=20) as env, pytest.warns(UserWarning, match="reconnecting"):
        assert episodes(env, 2, rng).valid.all()


def test_a_fault_in_a_segment_joins_no_two_episodes(rng):
    with robot(trouble="error", at=5) as env, pytest.warns(UserWarning, match="reconnecting"):
        batch, _, lengths = SegmentStream(env, GaussianMLPPolicy(env.spec), 1, 9).sample(None, rng)
    assert batch.valid[0, 0].tolist() == [True] * 5 + [False] + [True] * 3
    assert batch.truncated[0, 0, 4]
    assert lengths.tolist() == []


def test_reconnects_are_bounded_and_what_came_before_is_recorded():
    settings = {"env_instances": 1, "robot": {"reconnects": 1, "reconnect_wait": 0}}
    settings |= {"env_kwargs": {"trouble": "error", "at": 15, "times": 9}, "quiet": True}
    with (
        pytest.warns(UserWarning, match="1 of 1"),
        pytest.raises(RunError, match=r"cable.*used up"),
    ):
        meta_mb.train(
            "sac", "toy_robots:Robot-v0", out="run", evaluation={"episodes": 0}, **settings
        )
    assert len(events("open")) == len(events("close")) == 2
    steps = read_episodes(Path("run"), Environment(Slider, horizon=1).spec)
    assert np.flatnonzero(steps["truncated"]).tolist() == [14, 29]
    assert read_progress("run")[-1]["n_timesteps"] == len(events("step")) == 30


def test_real_time_paces_training_but_not_evaluation(rng):
    env = Environment("MetaMB/Pendulum-v0", horizon=10, real_time=0.5)  # a step is 0.05 s
    start = time.monotonic()
    episodes(env, 3, rng)
    paced = time.monotonic() - start
    with env.evaluating():
        episodes(env, 3, rng)
    assert time.monotonic() - start - paced < 0.5 < 1 <= paced < 2
    with pytest.raises(UserError, match="attribute dt"):
        Environment(Counter, horizon=5, real_time=1)


@pytest.mark.parametrize("executor", ["inline", "processes"])
def test_an_on_policy_method_records_each_episode_as_it_ends(executor):
    settings = {"env_instances": 1, "robot": {"reconnects": 0}, "record": True, "quiet": True}
    settings |= {"env_kwargs": {"trouble": "error", "at": 45}, "executor": executor}
    with pytest.raises(RunError, match="cable"):
        meta_mb.train("ars", "toy_robots:Robot-v0", out="run", **settings)
    steps = read_episodes(Path("run"), Environment(Slider, horizon=1).spec)
    assert np.flatnonzero(steps["truncated"]).tolist() == [19, 39, 44]
    assert len(events("close")) == 1


def test_an_episode_that_a_fault_cut_short_is_not_scored(finished_run):
    def paid_by_the_step():
        return gym.wrappers.TransformReward(Robot(trouble="error", at=2), lambda reward: 1)

    with pytest.warns(UserWarning, match="reconnecting"):
        assert meta_mb.evaluate(finished_run, 1, env=paid_by_the_step)["returns"] == [20]
    assert len(events("step")) == 2 + 20


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_closes_the_robot_and_keeps_what_was_collected(number, finished_run):
    flags = ["--env", "toy_robots:Logged-v0", "--episodes", "100000", "--out", "kept.npz"]
    heeded = partial(signal.signal, number, signal.SIG_DFL)  # even if the tests run under nohup
    process = python("-m", "meta_mb", "collect", finished_run, *flags, preexec_fn=heeded)
    while len(events("step")) <= 400 and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(number)
    finish(process, 128 + number)
    assert len(events("close")) == len(events("open"))
    assert len(np.load("kept.npz")["rewards"]) >= 400


def test_a_whole_episode_resets_the_count_of_reconnects(rng):
    with robot(trouble="error", at=25, times=5) as env, pytest.warns(UserWarning, match="1 of 2"):
        assert episodes(env, 11, rng).valid[0].sum(-1).tolist() == [20, 5] * 5 + [20]


@pytest.mark.parametrize("method", ["sac", "ars", "mbmpo"])
def test_an_episode_that_a_fault_cut_short_is_no_return_in_the_log(method):
    def paid_by_the_step():
        return gym.wrappers.TransformReward(Robot(trouble="error", at=23, times=3), lambda _: -1)

    small = {
        "mbmpo": TINY | {"collect": {"episodes": 3}, "model": TINY_MODEL | {"reward": "learned"}}
    }
    settings = small.get(method, {}) | {"total_steps": 100, "final_episodes": 0, "quiet": True}
    settings |= {"robot": {"reconnect_wait": 0}, "evaluation": {"episodes": 0}}
    with pytest.warns(UserWarning, match="reconnecting"):
        run = meta_mb.train(method, paid_by_the_step, horizon=20, env_instances=1, **settings)
    rows = read_progress(run)
    logged = {x for row in rows for k, x in row.items() if k.endswith("AverageReturn") and x == x}
    assert logged == {-20}
    assert rows[-1]["n_timesteps"] == len(events("step"))


def test_a_bug_stops_at_once_with_the_users_traceback(rng):
    with robot(trouble="bug", at=5) as env, pytest.raises(RunError) as caught:
        episodes(env, 2, rng)
    assert "self.joints[7]" in str(caught.value)
    assert "link.py" not in str(caught.value)
    assert len(events("open")) == 1


class Slow(Slider):
    def __init__(self, opening=0, parking=0):
        super().__init__()
        time.sleep(opening)
        self.parking, self.is_parked = parking, False

    def close(self):
        time.sleep(self.parking)
        self.is_parked = True


def test_opening_obeys_its_time_out():
    with pytest.raises(RunError, match=r"opening failed.*within 0\.5 s"):
        Environment(Slow, {"opening": 30}, 20, 1, robot=HASTY)


@pytest.mark.parametrize("step_timeout", [None, 1])
def test_closing_obeys_its_time_out(step_timeout, rng):
    limits = RobotSettings(step_timeout=step_timeout, close_timeout=0.2)
    episodes(env := Environment(Slow, {"parking": 30}, 2, 1, robot=limits), 1, rng)
    with pytest.warns(UserWarning, match=r"close\(\) failed.*within 0\.2 s"):
        env.close()


def test_a_worker_gets_the_time_to_park_after_a_signal_and_says_so():
    flags = ["--env", "toy_robots:Robot-v0", "--env-kwargs", '{"parking": 9}', "--out", "run"]
    flags += ["--env-instances", "1", "--executor", "processes", "--real-time", "1"]
    process = python("-m", "meta_mb", "train", "sac", *flags)
    while len(events("step")) < 5 and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(signal.SIGTERM)
    assert "Waiting up to 300 s" in finish(process, 128 + signal.SIGTERM)[1]
    assert len(events("close")) == 1
