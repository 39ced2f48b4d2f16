"""Every method starts on every executor that it offers."""

import dataclasses
from collections import defaultdict

import pytest

import meta_mb
from meta_mb.core import METHODS
from meta_mb.runs import read_progress, read_snapshot
from meta_mb.trainers.loop import Loop
from meta_mb.workers.on_ray import connected
from meta_mb.workers.pool import WorkerPool
from speed.loopback import offline
from support import ROOT, trial


@pytest.fixture
def _reused_workers(monkeypatch):
    """Real workers, kept from one run to the next, so that each loads TensorFlow only once."""
    launch, idle, started = WorkerPool._launch, defaultdict(list), []

    def reuse(pool, name, launcher):
        key = pool._settings.executor, launcher is pool._for_data
        if not idle[key]:
            started.append(launch(pool, name, launcher))
            idle[key].append(pool._remotes.pop())
        pool._remotes.append((key, remote := idle[key].pop()))
        return remote

    def give_back(pool, patience=None):
        pool._has_ended.set()
        while pool._remotes:
            key, remote = pool._remotes.pop()
            remote.call("close")
            idle[key].append(remote)

    monkeypatch.setattr(WorkerPool, "_launch", reuse)
    monkeypatch.setattr(WorkerPool, "_end_workers", give_back)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    with offline(), connected(None):
        yield
        for remote in started:
            remote.close()


@pytest.mark.usefixtures("_reused_workers")
def test_every_method_starts_on_every_executor(monkeypatch):
    """The stages are built in their workers, give their state, and a source gathers real steps.

    Compiling each method's update again is left to the tests of whole runs.
    """

    class StartedError(Exception):
        pass

    def first_steps(loop):
        run = loop._state
        run.executor.follow(run.plan.sources, run.listen)
        assert run.executor.state()["slots"]["policy"]["message"]
        raise StartedError(run.metrics.real_steps > 0 or not run.plan.sources)

    monkeypatch.setattr(Loop, "_iterate", first_steps)
    for executor in ("inline", "processes", "ray"):
        for name in (x for x, method in METHODS.own.items() if executor in method.executors):
            out, settings = f"{executor}/{name}", trial(name)[0] | {"executor": executor}
            settings |= {"offline": False} if "data" in settings and executor != "inline" else {}
            with pytest.raises(StartedError, match="True"):
                meta_mb.train(name, out=out, quiet=True, **settings)
            assert read_snapshot(out).record.settings["executor"] == executor


def test_a_method_is_refused_on_an_executor_that_it_does_not_offer(monkeypatch):
    monkeypatch.setitem(
        METHODS.own, "ppo", dataclasses.replace(METHODS["ppo"], executors=("inline",))
    )
    with pytest.raises(meta_mb.UserError, match="only with the executors inline"):
        meta_mb.train("ppo", "Slider-v0", executor="processes")


def test_mbpo_learns_in_processes_with_its_own_replay_settings():
    settings = trial("mbpo")[0] | {"total_steps": 400, "executor": "processes"}
    last = read_progress(meta_mb.train("mbpo", quiet=True, **settings))[-1]
    assert last["ReplaySteps"] == last["ModelSteps"] == last["n_timesteps"]
    assert last["PolicyUpdates"] > 0
