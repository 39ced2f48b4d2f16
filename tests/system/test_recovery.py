"""Nothing that a run has gathered is lost, whatever ends it or happens to its folder."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest

import meta_mb
from meta_mb import Environment, RunError, UserError
from meta_mb.runs import read_progress, read_snapshot
from meta_mb.runs.episodes import read_episodes
from meta_mb.runs.events import read_events
from support import TINY_RL2, assert_same_run, finish, python
from toy_envs import Doors
from toy_robots import events

SPEC = Environment("Slider-v0").spec
CALM = {"quiet": True, "final_episodes": 0, "evaluation": {"episodes": 0}, "out": "run"}
SMALL = {"sac": {"replay": {"warm_up": 10_000}}, "ars": {"algo": {"directions": 1}}}


def on_disk(run="run"):
    """How many steps are recorded. Each must differ from all the others."""
    steps = read_episodes(Path(run), SPEC)
    rows = np.column_stack([steps["observations"], steps["actions"]])
    assert len(np.unique(rows, axis=0)) == len(rows)
    return len(rows)


@pytest.mark.parametrize("method", SMALL)
@pytest.mark.parametrize("trouble", ["nan", "bug"])
def test_a_robots_steps_survive_a_failure_and_resuming_counts_them(method, trouble):
    settings = CALM | SMALL[method] | {"env_kwargs": {"trouble": trouble, "at": 47}}
    with pytest.raises(RunError):
        meta_mb.train(method, "toy_robots:Robot-v0", env_instances=1, total_steps=100, **settings)
    assert on_disk() == 47
    assert len(events("open")) == 1
    assert read_snapshot("run").counters["n_timesteps"] == 40
    meta_mb.resume("run", quiet=True)
    assert read_progress("run")[-1]["n_timesteps"] == on_disk() == len(events("step"))
    if method == "sac":
        assert read_progress("run")[-1]["ReplaySteps"] == on_disk()


@pytest.mark.parametrize("executor", ["inline", "processes"])
def test_a_robots_steps_survive_the_death_of_their_process(executor):
    flags = ["--env", "toy_robots:Robot-v0", "--env-instances", "1", "--executor", executor]
    flags += ["--env-kwargs", '{"trouble": "SIGKILL", "at": 27}', "--evaluation.episodes", "0"]
    flags += ["--total-steps", "80", "--final-episodes", "0", "--out", "run"]
    finish(python("-m", "meta_mb", "train", "sac", *flags), -9 if executor == "inline" else 0)
    if executor == "inline":
        assert on_disk() == 27
        meta_mb.resume("run", quiet=True)
    row = read_progress("run")[-1]
    assert row["n_timesteps"] == row["ReplaySteps"] == on_disk() == len(events("step"))


def test_a_simulator_that_aborts_goes_on_exactly_and_has_each_step_once():
    settings = CALM | SMALL["ars"] | {"record": True, "total_steps": 200}
    settings |= {"env": "toy_robots:Logged-v0", "env_kwargs": {"trouble": "SIGABRT", "at": 70}}
    with pytest.raises(RunError, match="SIGABRT"):
        meta_mb.train("ars", executor="processes", **settings)
    shutil.copy("run/snapshots/latest.npz", "early.npz")
    undisturbed = meta_mb.train("ars", **settings | {"out": None})
    for _ in range(2):
        meta_mb.resume("run", quiet=True)
        assert read_progress("run")[-1]["n_timesteps"] == on_disk() == 200
        assert_same_run("run", undisturbed)
        shutil.copy("early.npz", "run/snapshots/latest.npz")
        with pytest.raises(UserError, match=r"finished after 200 steps, but .* is from step"):
            meta_mb.resume("run", quiet=True)
        Path("run/final.json").unlink()  # as if it had been killed before its next snapshot


def test_rl2_records_what_the_environment_itself_gave():
    settings = TINY_RL2 | CALM | {"total_steps": 1, "trials": {"count": 4}}
    run = meta_mb.train("rl2", env_instances=1, **settings)
    steps = read_episodes(run, Environment(Doors, horizon=3).spec)
    assert steps["observations"].ravel().tolist() == [0, 1, 2] * 8
    assert steps["terminated"].tolist() == [False, False, True] * 8


@pytest.mark.parametrize("lost", [[], ["final.json"], ["final.json", "progress.csv"]])
def test_a_run_without_its_snapshot_is_not_started_over(lost, finished_run):
    run = Path(shutil.copytree(finished_run, "run"))
    shutil.rmtree(run / "snapshots")
    for name in lost:
        (run / name).unlink()
    before = {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}
    with pytest.raises(UserError, match=r"snapshot .* is gone"):
        meta_mb.resume(run)
    assert {path: path.read_bytes() for path in run.rglob("*") if path.is_file()} == before


def without_table(snapshot):
    """As a snapshot that holds no copy of the table."""
    stored = read_snapshot(snapshot)
    meta_mb.runs.snapshots.write_snapshot(snapshot, type(stored)(**vars(stored) | {"progress": ""}))


@pytest.mark.parametrize("source", ["snapshot", "log.txt", "tensorboard"])
@pytest.mark.parametrize("kept_lines", [None, 2])
def test_a_missing_or_short_table_is_restored(source, kept_lines, finished_run):
    run, rows = Path(shutil.copytree(finished_run, "run")), read_progress(finished_run)
    lines = (run / "progress.csv").read_text().splitlines(keepends=True)
    (run / "progress.csv").unlink()
    if kept_lines:
        (run / "progress.csv").write_text("".join(lines[:kept_lines]))
    if source != "snapshot":
        without_table(run / "snapshots/latest.npz")
    if source != "log.txt":
        (run / "log.txt").unlink()
    if source != "tensorboard":
        shutil.rmtree(run / "tensorboard")
    meta_mb.resume(run, quiet=True)
    assert read_progress(run) == [
        pytest.approx(row, rel=0 if source == "snapshot" else 1e-6, nan_ok=True) for row in rows
    ]
    assert len([x for x in read_events(run / "tensorboard") if "Itr" in x]) == len(rows)


def test_resuming_a_finished_run_neither_moves_the_robot_nor_changes_its_score():
    settings = CALM | SMALL["ars"] | {"final_episodes": 2, "env_instances": 1, "total_steps": 1}
    meta_mb.train("ars", "toy_robots:Robot-v0", **settings)
    before = json.loads(Path("run/final.json").read_text()), len(events("step"))
    meta_mb.resume("run", quiet=True)
    assert (json.loads(Path("run/final.json").read_text()), len(events("step"))) == before


def test_every_warning_reaches_the_log():
    def make():
        env = Doors()
        env.close = lambda: warnings.warn("closing late", stacklevel=1)
        warnings.warn("opening early", stacklevel=1)
        return env

    def warn(progress):
        warnings.warn("midway", stacklevel=1)

    with pytest.warns(UserWarning):  # noqa: PT030
        meta_mb.train("ars", make, horizon=3, total_steps=1, callbacks=warn, **CALM)
    log = Path("run/log.txt").read_text()
    assert all(f"warning: {x}" in log for x in ("opening early", "midway", "closing late"))
