"""Grids of runs."""

import csv
import signal
import time
from pathlib import Path

import psutil
import pytest

import meta_mb
from meta_mb import UserError
from meta_mb.api import sweeps
from meta_mb.api.grids import axes, points
from meta_mb.cli import main
from meta_mb.runs import read_progress
from meta_mb.runs.outcome import read_outcome
from meta_mb.runs.summary import write_summary
from support import finish, python

FILE = """\
method: ars
env: toy_envs:Slider-v0
total_steps: 400
robot.reconnects: 0
grid:
  seed: [7, 8]
  env_kwargs.fault: [null, crash, exit]
"""


def summary():
    with Path("all/summary.csv").open() as file:
        return {row["env_kwargs.fault"]: row for row in csv.DictReader(file)}


def test_failures_stop_nothing_and_a_second_sweep_does_only_what_is_left(capsys):
    Path("sweep.yaml").write_text(FILE)
    command = ["sweep", "sweep.yaml", "--seed", "1", "--out", "all"]
    assert main(command) == 1
    out, err = capsys.readouterr()
    assert "1 of 1" in out
    assert "2 of 3 runs failed" in err
    rows = summary()
    assert "the motor is unplugged" in rows["crash"]["error"]
    assert "died with exit code 9" in rows["exit"]["error"]
    run = Path(rows["null"]["run"])
    assert float(rows["null"]["score"]) == read_outcome(run).score
    assert read_outcome(run).score == pytest.approx(meta_mb.evaluate(run)["mean_return"], abs=4)

    command += ["--grid", "env-kwargs.fault", "null"]
    log, first_rows = (run / "log.txt").read_text(), read_progress(run)
    assert main(command) == 0
    assert main([*command, "--algo.noise", "0.5"]) == 2
    assert "algo.noise (0.5 against" in capsys.readouterr().err
    Path("less.yaml").write_text(FILE.replace("robot.reconnects: 0", ""))
    assert main(["sweep", "less.yaml", *command[2:]]) == 2
    assert "robot.reconnects (not given against 0)" in capsys.readouterr().err
    assert (run / "log.txt").read_text() == log
    assert main([*command, "--total-steps", "800"]) == 0
    assert read_progress(run)[0] == first_rows[0]
    assert int(summary()["null"]["n_timesteps"]) >= 800


def hear_ctrl_c():
    """A shell has its background jobs ignore that signal, and their children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_ctrl_c_saves_the_runs_and_leaves_no_process():
    flags = "--method ars --env toy_envs:Slider-v0 --seeds 0 1 --jobs 1 --total-steps 1e9 --out all"
    process = python("-m", "meta_mb", "sweep", *flags.split(), preexec_fn=hear_ctrl_c)
    while not list(Path().glob("all/*/snapshots/latest.npz")):
        assert process.poll() is None
        time.sleep(0.1)
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in finish(process, 130)[1]
    assert children
    assert not [child for child in children if child.is_running()]
    [run] = filter(Path.is_dir, Path("all").iterdir())
    assert meta_mb.runs.read_snapshot(run).counters["iterations"] == len(read_progress(run))


def test_a_runs_name_depends_on_its_values_and_not_on_their_spelling():
    def names(grid):
        return [point.name for point in points(axes(grid), {"method": "ppo", "env": "a:B/C-v0"})]

    first = names({"policy.hidden-sizes": ["8,4"], "algo.learning_rate": ["1e-3"], "seeds": ["1"]})
    second = names(
        {"algo": {"learning_rate": 0.001}, "policy.hidden_sizes": [[8, 4]], "seed": range(2)}
    )
    assert (
        first
        == second[1:]
        == ["ppo_a-B-C-v0_algo.learning_rate=0.001_policy.hidden_sizes=8,4_seed=1"]
    )
    odd = names({"env_kwargs.x": ["../a b", "../a?b", "é" * 999 + "1", "é" * 999 + "2"]})
    assert all(len(name) < 200 and "/" not in name for name in odd)


def test_varied_arguments_are_typed_and_join_the_shared_ones(monkeypatch):
    runs = []
    monkeypatch.setattr(sweeps, "_results", lambda waiting, *_: runs.extend(waiting) or 1 / 0)
    Path("a.yaml").write_text("methods: [ars]\nenv: A-v0")
    with pytest.raises(ZeroDivisionError):
        main(
            ["sweep", "a.yaml", "--env-kwargs", '{"l": 3}', "--grid", "env-kwargs.x", "False", ".5"]
        )
    expected = [{"l": 3, "x": False}, {"l": 3, "x": 0.5}]
    assert [run.request.asked().env_kwargs for run in runs] == expected


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"method": ["ppo", "trpo"], "algo.clip": [0.1]}, "trpo: there is no setting algo.clip"),
        ({"method": ["ppo"], "seed": [1, "1"]}, "twice"),
        ({"method": ["ppo"], "seed": []}, "seed must have 1 to"),
        ({"seed": [1]}, "give --method"),
        ({"method": ["sac"], "replay.capacity": [1e14]}, "would need at least"),
        (dict.fromkeys(("seed", "horizon", "total_steps"), range(1, 1001)), "1,000,000,000 runs"),
    ],
)
def test_a_bad_grid_is_refused_before_any_run(grid, message):
    with pytest.raises(UserError, match=message):
        meta_mb.sweep(grid, env="Slider-v0")
    assert not list(Path().iterdir())


def test_a_summarys_cells_are_no_formulas():
    write_summary(Path("summary.csv"), [{"@a": "=1+1", "b": "-3", "c": "-x,y"}])
    assert Path("summary.csv").read_text() == "'@a,b,c\n'=1+1,-3,\"'-x,y\"\n"
