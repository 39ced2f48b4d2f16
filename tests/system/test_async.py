"""Whole runs in worker processes."""

import signal
from pathlib import Path

import cloudpickle
import numpy as np
import psutil
import pytest

import meta_mb
from endings import check_ending
from meta_mb.core import METHODS
from meta_mb.environments.hosted import HostedEnvironment
from meta_mb.runs import read_progress, read_snapshot
from support import TINY, TINY_SAC, assert_same_run, trial
from toy_robots import events


def test_lockstep_gives_the_results_of_inline(trained):
    workers = {"executor": "processes", "workers": {"lockstep": True}}
    assert_same_run(
        meta_mb.train("mbmpo", quiet=True, **trial("mbmpo")[0], **workers), trained("mbmpo")
    )


def test_a_planner_runs_asynchronously_in_workers_and_its_snapshot_plays():
    run = meta_mb.train("pets", executor="processes", quiet=True, **trial("pets")[0])
    last = read_progress(run)[-1]
    assert last["ModelSteps"] == last["n_timesteps"]
    assert meta_mb.play(run, video="plan.gif")["returns"][0] > -20  # standing still scores −30


@pytest.mark.parametrize("method", METHODS)
def test_every_methods_stages_can_be_sent_without_opening_the_environment(method):
    settings = METHODS[method].settings().merged(trial(method)[0] | {"horizon": 3})
    env = HostedEnvironment(settings.env, settings)
    env.spec = meta_mb.Environment.of(settings.env, settings).spec
    trainer = METHODS[method].trainer_class()(env, settings)
    assert cloudpickle.dumps((trainer.stages(), trainer.evaluation()))


def test_one_robot_is_opened_once_without_tensorflow_and_never_stalls_midway():
    settings = TINY | {"env_instances": 1, "executor": "processes", "record": True}
    # This robot is so fast that it would be done before the learners have compiled.
    settings |= {"workers": {"least_learning": 1, "queue_size": 2}}
    settings |= {"evaluation": {"episodes": 1, "every": 400}}
    run = meta_mb.train("metrpo", "toy_robots:Robot-v0", total_steps=800, quiet=True, **settings)
    [(_, home, _)] = events("open")
    assert events("close") == [("close", home, "False")]
    assert {pid for _, pid, _ in events()} == {home}
    times = np.array([float(detail) for *_, detail in events("step")]).reshape(-1, 20)
    assert np.diff(times).max() < 0.5
    last = read_progress(run)[-1]
    assert (
        last["n_timesteps"]
        == last["ModelSteps"]
        == 20 * len(list((run / "episodes").iterdir()))
        == 800
    )
    assert sum(row["Pushes"] for row in read_progress(run / "workers/collect.csv")) == 40
    assert meta_mb.evaluate(run, env="Slider-v0", stochastic=True)["mean_return"] > -12


def test_distributed_sac_outlives_a_killed_actor_keeps_its_ratio_and_resumes():
    settings = TINY_SAC | {
        "env": "toy_robots:Logged-v0",
        "env_kwargs": {"trouble": "SIGKILL", "at": 300},
    }
    settings |= {"executor": "processes", "workers": {"data_workers": 2, "least_learning": 0.5}}
    with pytest.warns(UserWarning, match="died.*restarting"):
        run = meta_mb.train("sac", quiet=True, **settings | {"total_steps": 2500})
    last = read_progress(run)[-1]
    assert last["ReplaySteps"] == last["n_timesteps"] >= 2500
    assert 0.48 <= last["PolicyUpdates"] / (last["n_timesteps"] - 100) <= 1
    assert meta_mb.evaluate(run, env="Slider-v0")["mean_return"] > -12
    stages = read_snapshot(run).arrays["executor"]["stages"]
    assert stages["collect"]["steps"] + stages["collect-2"]["steps"] == last["n_timesteps"]
    last = read_progress(meta_mb.resume(run, 2700, quiet=True))[-1]
    assert last["ReplaySteps"] == last["n_timesteps"] >= 2700


def test_an_on_policy_learner_that_dies_ends_the_run():
    settings = {"env_kwargs": {"trouble": "SIGKILL"}, "env_instances": 1, "executor": "processes"}
    with pytest.raises(meta_mb.RunError, match=r"worker learn .*SIGKILL"):
        meta_mb.train("ars", "toy_robots:Robot-v0", quiet=True, **settings)
    assert len(events("open")) == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlives_the_run_and_the_robot_is_closed(number):
    check_ending(number, "processes")


def test_start_up_has_its_own_allowance_and_a_learner_lost_at_the_last_snapshot_fails_the_run():
    def kill_at_the_end(progress):
        if progress.row["n_timesteps"] >= 600:
            children = psutil.Process().children()
            [x.kill() for x in children if x.cmdline()[-1:] == ["the worker learn"]]

    settings = TINY_SAC | {"total_steps": 600, "executor": "processes", "workers": {"timeout": 3}}
    with pytest.raises(meta_mb.RunError, match=r"worker learn .*SIGKILL"):
        meta_mb.train("sac", out="run", quiet=True, callbacks=kill_at_the_end, **settings)
    assert read_snapshot("run").counters["n_timesteps"] < 600
    assert not Path("run/final.json").exists()
    last = read_progress(meta_mb.resume("run", quiet=True))[-1]
    assert last["ReplaySteps"] == last["n_timesteps"] >= 600
    assert last["PolicyUpdates"] > 400
