"""The asynchronous executor, on small stages that need no TensorFlow."""

import os
import signal
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from meta_mb import RunError
from meta_mb.core.children import Child
from meta_mb.core.settings import RunSettings
from meta_mb.workers.asynchronous import AsyncExecutor
from meta_mb.workers.lockstep import LockstepExecutor
from meta_mb.workers.worker import Host, Worker
from toy_children import Device
from toy_stages import TOTAL, Reader, Sink, Source, check_snapshot, run_to


@pytest.fixture
def start():
    executors = []

    def start(sources, sink, others=(), **settings):
        stages = {**sources, **dict(others), "sink": sink}
        run = RunSettings().merged({"workers": settings})
        workers = [
            Worker(partial(Child, name, Host, 60, patience=0), {name: x}, run, name in sources)
            for name, x in stages.items()
        ]
        asynchronous = partial(AsyncExecutor, workers, list(sources), [], run.workers)
        executors.append(LockstepExecutor(workers) if run.workers.lockstep else asynchronous())
        return executors[-1]

    yield start
    for executor in executors:
        executor.close()
        for worker in executor.workers:
            worker.is_replaceable = False
            worker.remote.close()


def test_every_message_arrives_once_snapshots_agree_and_a_slow_reader_slows_the_senders(start):
    executor = start({x: partial(Source, x) for x in "ab"}, partial(Sink, delay=0.03), queue_size=3)

    def check():
        assert (
            executor.router.unread("sink") <= 3 * 3
        )  # the bound, and what each source had finished

    done = run_to(executor, 200, check)
    assert 200 <= done == executor.latest(TOTAL)["count"] <= 201
    table = executor.tables()
    assert table["a"]["Steps"] + table["b"]["Pushes"] == table["sink"]["Received"] == done
    assert min(table["a"]["Syncs"], table["b"]["Syncs"]) > 1
    assert table["a"]["WaitTime"] > 0.3


def test_a_killed_source_is_replaced_a_bounded_number_of_times(start):
    executor = start({"a": partial(Source, "a", dies_every=7)}, Sink, restarts=2)
    with (
        pytest.warns(UserWarning, match="a died.*restarting"),
        pytest.raises(RunError, match="used up"),
    ):
        run_to(executor, 100)
    executor.drain(lambda step: None)  # the last step may have ended just before the failure
    assert executor.state()["stages"]["a"]["count"] == 3 * 7


@pytest.mark.parametrize("late", [0, 0.3])
def test_a_learner_that_waits_for_another_still_gets_its_turn_when_the_data_has_ended(
    late, start, monkeypatch
):
    def drive(executor, worker, drive=AsyncExecutor._drive):
        time.sleep(late * ("reader" in worker.stages))  # as on a busy machine
        drive(executor, worker)

    monkeypatch.setattr(AsyncExecutor, "_drive", drive)
    executor = start({"a": partial(Source, "a")}, partial(Sink, delay=0.5), {"reader": Reader})
    run_to(executor, 3)
    assert executor.ask("reader", "state")["count"] == 3


def test_a_frozen_source_is_replaced(start):
    executor = start({"a": partial(Source, "a", delay=0.01)}, Sink, timeout=6)
    [process] = [x for x in psutil.Process().children() if x.cmdline()[-1:] == ["a"]]
    process.suspend()
    with pytest.warns(UserWarning, match="a gave no answer within 6 s; restarting"):
        assert run_to(executor, 20) == 20
    assert executor.tables()["a"]["Restarts"] == 1
    assert not process.is_running()


def test_a_snapshot_does_not_wait_for_a_busy_learner(start):
    executor, steps = start({"a": partial(Source, "a")}, partial(Sink, delay=30)), []
    began = time.monotonic()
    executor.iterate(["a"] * 5, steps.append, 100, lambda: False)
    check_snapshot(executor, 5)
    assert time.monotonic() - began < 5


@pytest.mark.parametrize(
    ("fault", "message"),
    [("raise", r"(?s)sink failed: ZeroDiv.*Traceback.*1 / 0"), ("die", "sink died")],
)
def test_a_learners_fault_ends_the_run_at_once_and_loses_no_message(fault, message, start):
    executor = start({"a": partial(Source, "a", delay=0.05)}, partial(Sink, fault=fault))
    began = time.monotonic()
    with pytest.raises(RunError, match=message):
        run_to(executor, 1000)
    assert time.monotonic() - began < 10


def test_after_a_signal_no_step_begins_and_those_under_way_are_kept(start):
    executor, steps = start({"a": partial(Source, "a", delay=0.4)}, Sink), []
    signalled = time.monotonic() + 0.6
    executor.iterate(["a"] * 99, steps.append, 99, lambda: time.monotonic() > signalled)
    time.sleep(1)
    check_snapshot(executor, done := sum(step.report.real_steps for step in steps))
    assert executor.ask("a", "state")["count"] == done > 0


def test_lockstep_replaces_a_source_and_notices_an_idle_learners_death(start):
    executor = start({"a": partial(Source, "a", 1.2, dies_every=1)}, Sink, lockstep=True)
    with pytest.warns(UserWarning, match="a died.*restarting"):
        executor.follow(["a", "a", "sink"], lambda step: None)
    assert executor.ask("sink", "state")["seen"] == ["a0", "a1"]
    executor.workers[-1].remote.close()
    with pytest.raises(RunError, match="sink died"):
        executor.step("a")


def test_a_frozen_child_is_timed_out_and_then_gets_to_close():
    child = Child("it", Device, patience=60)
    process = psutil.Process(child.call("pid", timeout=60))
    os.kill(process.pid, signal.SIGSTOP)
    with pytest.raises(RunError, match="no answer within"):
        child.call("echo", "x" * 10_000_000, timeout=0.3)
    child.close()
    assert Path("events").read_text().split()[-2:] == ["closing", "closed"]
    assert not process.is_running()
