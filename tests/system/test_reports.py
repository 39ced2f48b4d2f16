"""Reports of many runs."""

import dataclasses
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import pytest

import meta_mb
from meta_mb.api import playback
from meta_mb.cli import main
from meta_mb.runs import read_snapshot, tables
from meta_mb.runs.outcome import read_outcome
from meta_mb.runs.snapshots import LATEST, write_snapshot
from support import HOSTILE, write_run


@pytest.fixture(scope="session")
def simulated(once):
    settings = {"horizon": 5, "total_steps": 1, "final_episodes": 2, "evaluation": {"episodes": 1}}
    return once("simulated", meta_mb.train, "ars", env="Pendulum-v1", **settings)


@pytest.fixture
def page(simulated):
    shutil.copytree(simulated, "all/real")
    write_run("all/<img src=x>", [(0, 0), (1, 1)], method=HOSTILE, env="Pendulum-v1", seed=5)
    Path("all/old").mkdir()
    Path("all/old/progress.csv").write_text("TotalEnvSteps,Evaluation/AverageReturn\n10,-77.7\n")
    assert main(["report", "all", "--title", "A & B"]) == 0
    shutil.rmtree("all")
    return Path("report.html").resolve()


def test_a_report_holds_scores_curves_settings_and_a_video(page, simulated):
    text = page.read_text()
    assert f"<td>{read_outcome(simulated).score:.3g}</td>" in text
    assert "<td>-77.7</td>" in text
    assert "<td>seed</td>" in text
    assert "<td>env</td>" not in text
    assert "No video of all/&lt;img src=x&gt;" in text
    assert "<script" not in text
    sources = re.findall(r'src="([^;"]*)', text)
    assert sources == ["data:image/png"] * 3 + ["data:video/mp4"]


def edit(run, changes, files=("params.json", "snapshot")):
    if "params.json" in files:
        path = Path(run, "params.json")
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    if "snapshot" in files:
        snapshot = read_snapshot(run)
        record = dataclasses.replace(snapshot.record, settings=snapshot.record.settings | changes)
        write_snapshot(Path(run, LATEST), dataclasses.replace(snapshot, record=record))


@pytest.fixture
def filmed(simulated, monkeypatch):
    """A copy of the run in `run`, and the horizons that it was played for. Draws no curves."""
    horizons = []

    def play(_, video, horizon):
        horizons.append(horizon)
        video.write_bytes(b"filmed")

    shutil.copytree(simulated, "run")
    monkeypatch.setattr(playback, "play", play)
    monkeypatch.setattr("meta_mb.api.reports.draw_curves", lambda path, *_, **__: path.touch())
    return horizons


def assert_not_filmed(filmed):
    assert "meta-mb play run --video run/policy.mp4" in meta_mb.report("run").read_text()
    Path("run/policy.mp4").write_bytes(b"abc")
    assert "data:video/mp4;base64,YWJj" in meta_mb.report("run").read_text()
    assert not filmed
    assert "stranger" not in sys.modules


def edit_contents(run, changes):
    snapshot = read_snapshot(run)
    contents = dataclasses.replace(snapshot.contents, **changes)
    write_snapshot(Path(run, LATEST), dataclasses.replace(snapshot, contents=contents))


@pytest.mark.parametrize(
    "changes",
    [
        {"advice": {"teacher": "stranger:Teacher"}},
        {"levels": {"levels": ["Slider-v0"]}},
        {"levels": {"levels": ["stranger:Level-v0"]}},
    ],
    ids=str,
)
def test_a_report_checks_the_levels_and_the_teacher_that_would_be_played(filmed, changes):
    edit_contents("run", changes)
    assert_not_filmed(filmed)


@pytest.mark.parametrize("place", ["params.json", "snapshot"])
@pytest.mark.parametrize(
    "changes",
    [
        {"env": "Slider-v0"},
        {"env": "stranger:Pendulum-v1"},
        {"env": None},
        {"env_instances": 1},
        {"env_kwargs": {"task": "stranger:Task"}},
        {"env_kwargs": {"task": "${TASK}"}},
        {"model": {"reward": "stranger:reward"}},
        {"advice": {"teacher": "stranger:Teacher"}},
        {"curriculum": {"levels": ["stranger:Level-v0"]}},
    ],
    ids=str,
)
def test_a_report_films_no_robot_and_imports_nothing(filmed, changes, place):
    edit("run", changes, [place])
    assert_not_filmed(filmed)


def test_a_known_simulator_is_filmed_for_its_own_horizon(filmed):
    edit("run", {"horizon": None, "data": "C:/data", "curriculum": {"levels": ["GoToLocal"]}})
    edit_contents("run", {"levels": {"levels": ["GoToLocal"]}})
    assert "<video" in meta_mb.report("run").read_text()
    assert filmed == [5]


def test_a_report_opens_no_robot(simulated):
    opened = []
    gym.register("Arm-v0", lambda **_: opened.append(1))
    edit(shutil.copytree(simulated, "run"), {"env": "Arm-v0"})
    assert "may be a robot" in meta_mb.report("run").read_text()
    del gym.registry["Arm-v0"]
    assert not opened


def test_an_old_runs_secrets_are_not_shown(filmed, drawn):
    for name, secret in {"run": "hunter2-a", "token=hunter2-b": "hunter2-b"}.items():
        shutil.copytree("run", f"all/{name}")
        edit(f"all/{name}", {"env_kwargs": {"token": secret, "url": f"tcp://me:{secret}@{name}"}})
    assert "hunter2" not in meta_mb.report("all").read_text()
    assert "hunter2" not in str(drawn("all", group_by=["env_kwargs.token", "run"]))
    assert not filmed


def test_a_report_reads_each_log_once(filmed, monkeypatch):
    read, read_text = [], tables.read_text
    monkeypatch.setattr(tables, "read_text", lambda path: read.append(path) or read_text(path))
    meta_mb.report("run")
    assert read == [Path("run/progress.csv")]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_shows_it(page):
    Path("frame.html").write_text("""<iframe src="report.html"></iframe><script>
        onload = () => {
          const inner = frames[0].document, video = inner.querySelector("video");
          const widths = [...inner.images].map(image => image.naturalWidth > 0);
          document.body.textContent = JSON.stringify([inner.title, widths, video.videoWidth]);
        }</script>""")
    flags = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom
        --disable-background-networking --disable-component-update --allow-file-access-from-files"""
    flags = [*flags.split(), f"--user-data-dir={page.parent / 'profile'}"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND"] + ["--no-sandbox"] * (os.geteuid() == 0)
    command = ["chromium", *flags, page.with_name("frame.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert '["A &amp; B",[true,true,true],500]' in shown
