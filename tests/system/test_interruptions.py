"""Runs that are killed, stopped or starved, each in a process of its own."""

import json
import signal
import time
from pathlib import Path

import pytest

import meta_mb
from meta_mb.cli import main
from meta_mb.runs import read_snapshot
from support import TINY, assert_same_run, finish, python, repeatable_rows

# Every iteration saves, and the third save meets a fault when its file is half written.
FAULTY_SAVE = """
import os, resource, signal, sys
import numpy as np
from meta_mb.cli import main
from meta_mb.trainers import checkpointer

save, run, saves = checkpointer.write_snapshot, checkpointer.Throttled.run, []
write_array = np.lib.format.write_array

def faulty(file, array, **options):
    {fault}
    write_array(file, array, **options)

def counting(path, snapshot):
    saves.append(path)
    if len(saves) == 3:
        np.lib.format.write_array = faulty
    save(path, snapshot)

checkpointer.write_snapshot = counting
checkpointer.Throttled.run = lambda chore, force=False: run(chore, True)
sys.exit(main(sys.argv[1:]))
"""


@pytest.fixture
def train():
    """The arguments that repeat `finished_run` in the folder `run`."""
    Path("tiny.json").write_text(json.dumps(TINY))
    return [
        "train",
        "metrpo",
        "--env",
        "toy_envs:Slider-v0",
        "--config",
        "tiny.json",
        "--out",
        "run",
        "--total-steps",
        "400",
    ]


def wait_for(path, process):
    deadline = time.monotonic() + 200
    while not Path(path).exists():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_kill_during_a_save_loses_nothing(train, finished_run):
    script = FAULTY_SAVE.format(fault="os.kill(os.getpid(), signal.SIGKILL)")
    finish(python("-c", script, *train), -signal.SIGKILL)
    assert (read_snapshot("run").counters["iterations"], len(repeatable_rows("run"))) == (2, 3)
    assert_same_run(meta_mb.resume("run", quiet=True), finished_run)
    assert [path.name for path in Path("run/snapshots").iterdir()] == ["latest.npz"]


def test_a_kill_before_the_first_snapshot_starts_again(train, finished_run):
    process = python("-m", "meta_mb", *train)
    wait_for("run/params.json", process)
    with pytest.raises(meta_mb.UserError, match="another process is running"):
        meta_mb.resume("run")
    process.kill()
    finish(process, -signal.SIGKILL)
    assert_same_run(meta_mb.resume("run", quiet=True), finished_run)


def test_a_disk_that_takes_no_more_is_named_and_the_last_snapshot_survives(train):
    script = FAULTY_SAVE.format(fault="resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))")
    _, err = finish(python("-c", script, *train), 1)
    assert "cannot write run/snapshots/latest.npz: File too large" in err
    assert "Traceback" not in err
    assert read_snapshot("run").counters["iterations"] == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_run_and_says_how_to_go_on(number, train):
    process = python("-m", "meta_mb", *train, "--total-steps", "1000000")
    wait_for("run/snapshots/latest.npz", process)
    process.send_signal(number)
    _, err = finish(process, 128 + number)
    assert "meta-mb resume run" in err
    assert "Traceback" not in err
    assert read_snapshot("run").counters["iterations"] == len(repeatable_rows("run"))


def test_nan_from_the_environment_is_named_and_the_snapshot_survives(train, capsys):
    assert main([*train, "--env-kwargs", '{"fault": "nan"}']) == 1
    err = capsys.readouterr().err
    assert "environment returned NaN or infinity in a reward" in err
    assert "meta-mb resume run" in err
    assert read_snapshot("run").counters["iterations"] == 1
