"""Plots and reports of many runs."""

import dataclasses
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import meta_mb
from meta_mb import UserError
from meta_mb.api import playback
from meta_mb.cli import main
from meta_mb.runs import comparison, read_snapshot, tables
from meta_mb.runs.curves import STATISTICS, Curve, combined, intervals, run_curve
from meta_mb.runs.outcome import Outcome, read_outcome
from meta_mb.runs.snapshots import LATEST, write_snapshot

HOSTILE = "_$x^$ <script>document.title='run'</script>"


def write_run(name, points, **settings):
    Path(name).mkdir(parents=True)
    params = {"format_version": 1, "method": "ppo", "env": "A-v0", "seed": 0} | settings
    Path(name, "params.json").write_text(json.dumps(params))
    lines = [f"{x},{y},{x / 10}\n" for x, y in points]
    Path(name, "progress.csv").write_text("".join(["n_timesteps,AverageReturn,Time\n", *lines]))


@pytest.fixture
def drawn(monkeypatch):
    """Gives the lines that `plot` would draw, by the heading of their panel."""

    def draw(*arguments, **options):
        panels = []
        monkeypatch.setattr(comparison, "draw_curves", lambda *given, **_: panels.extend(given[2]))
        meta_mb.plot(*arguments, **options)
        return {panel.heading: panel.lines for panel in panels}

    return draw


def test_seeds_are_grouped_and_unequal_grids_aligned(drawn):
    write_run("all/a", [(0, 0), (10, 10)])
    write_run("all/b", [(2, 4), (4, ""), (6, 0), (12, 6)], seed=1)
    write_run("all/c", [(0, 7)], algo={"clip": 0.1}, method="trpo")
    write_run("all/deeper/d", [(0, 8)], algo={"clip": 0.3}, method="trpo")
    write_run("all/e", [(0, 9)], env="B-v0")
    panels = drawn("all")
    assert list(panels["A-v0"]) == ["ppo", "trpo, algo.clip=0.1", "trpo, algo.clip=0.3"]
    assert list(panels["B-v0"]) == ["ppo"]
    x, y, band, _ = panels["A-v0"]["ppo"]
    np.testing.assert_allclose([x, y, *band], [[2, 6, 10], [3, 3, 7], [2, 0, 4], [4, 6, 10]])
    assert drawn("all/a", "time")[""]["ppo"].x.tolist() == [0, 1]
    assert len(drawn("all", group_by="run", split_by="none")[""]) == 5
    assert drawn(["all/c", "all/deeper"], group_by="method")[""]["trpo"].y == [7.5]
    with pytest.raises(UserError, match=r"Did you mean algo\.clip"):
        drawn("all", group_by="algo.clips")


def test_runs_that_only_lack_each_others_settings_are_not_seeds(drawn):
    write_run("all/a", [(0, 1)])
    write_run("all/b", [(0, 2)], env_kwargs={"g": 3})
    write_run("all/c", [(0, 3)], components={"reward": "mine.f"})
    for name in ("all/old", "all/bare/1", "all/bare/2"):
        write_run(name, [(0, 4)])
        Path(name, "params.json").unlink()
    Path("all/old/params.json").write_text('{"n_itr": 5}')
    assert [line.runs for line in drawn("all")[""].values()] == [1] * 6
    assert drawn("all", group_by="folder")[""]["all/bare"].runs == 2


def factory(name, fingerprint=None):
    known = {"fingerprints": {"env": fingerprint}} if fingerprint else {}
    return {"env": None, "components": {"env": name}, **known}


def means(drawn, **options):
    """The last values of the lines of `plot`, which must be the scores that `report` gives."""
    lines = [line for panel in drawn("all", **options).values() for line in panel.values()]
    unsplit = drawn("all", split_by="none", **options)[""].values()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("meta_mb.api.reports._curves", lambda *_: [])
        text = meta_mb.report("all", videos=0, **options).read_text()
    scores = sorted(map(float, re.findall(r"\d of \d</td><td>([\d.]+)", text)))
    assert sorted(x.y[-1] for x in lines) == sorted(x.y[-1] for x in unsplit) == scores
    return scores


def write_finished(number, score, steps=100, **settings):
    settings = {"seed": number, "total_steps": steps} | settings
    write_run(f"all/{number}", [(0, score), (steps / 2, score), (steps, score)], **settings)
    Outcome(steps, 1, [score]).write(Path(f"all/{number}"))


ANONYMOUS = ("m.<lambda>", "m.make.<locals>.env", "functools.partial", "m.Maker", "m.Maker.make")
DIFFERENT = {
    **{name: [factory(name)] * 2 for name in ANONYMOUS},
    "fingerprints": [factory("m.<lambda>", "aa"), factory("m.<lambda>", "bb")],
    "an edited function": [factory("m.make", "aa"), factory("m.make", "bb")],
    "one fingerprint": [factory("m.<lambda>", "aa"), factory("m.<lambda>")],
    "ids": [{}, {"env": "B-v0"}],
    "arguments": [{}, {"env_kwargs": {"g": None}}],
    "horizons": [{"horizon": None}, {"horizon": 50}],
    "lengths": [{"steps": 1600}, {"steps": 60_000}],
    "stopped early": [{"steps": 90, "total_steps": 100}, {}],
    "a total that resume lowered": [{"steps": 400, "total_steps": 100}, {}],
    "one seed twice": [{"seed": 3}, {"seed": 3}],
}
SAME = {
    "ids": [{}, {"final_episodes": 7}],
    "a named function": [factory("m.make")] * 2,
    "fingerprints": [factory("m.<lambda>", "aa"), factory("__mp_main__.<lambda>", "aa")],
    "a last iteration that overshoots": [{"steps": 120, "total_steps": 100}, {}],
}


@pytest.mark.parametrize("group_by", [None, "method"])
@pytest.mark.parametrize(
    ("pair", "expected"),
    [*((x, [1, 3]) for x in DIFFERENT.values()), *((x, [2]) for x in SAME.values())],
    ids=[*DIFFERENT, *(f"same: {x}" for x in SAME)],
)
def test_only_seeds_of_one_experiment_are_averaged(drawn, pair, expected, group_by):
    write_finished(0, 1, **pair[0])
    write_finished(1, 3, **pair[1])
    assert means(drawn, group_by=group_by) == expected


def test_a_users_grouping_pools_hyperparameters_and_vouches_for_a_folder(drawn):
    for number, clip in enumerate([0.1, 0.3]):
        write_finished(number, 1 + 2 * number, seed=0, algo={"clip": clip}, **factory("m.<lambda>"))
    assert means(drawn, group_by="folder") == [2]
    write_finished(2, 7, method="trpo", env_kwargs={"g": 3}, **factory("m.<lambda>"))
    assert means(drawn, group_by="folder") == [2, 7]


def test_labels_say_what_sets_a_group_apart(drawn):
    first, second = factory("m.f.<locals>.<lambda>", "aa"), factory("m.f.<locals>.<lambda>", "bb")
    write_finished(0, 1, **first)
    write_finished(1, 1, **first)
    write_finished(2, 1, seed=0, **first)
    write_finished(3, 1, 200, **second)
    write_finished(4, 1, 100, **second)
    write_finished(5, 1, 50, total_steps=100, **second)
    names = "m.f.<lambda> (as in all/0)", "m.f.<lambda> (as in all/3)"
    assert {key: [*lines] for key, lines in drawn("all").items()} == {
        names[0]: ["ppo", "ppo, repeat 2"],
        names[1]: [f"ppo, total_steps={x}" for x in (200, 100, "100, ended_at=50")],
    }
    assert tuple(meta_mb.load_progress("all")["env"].unique()) == names


def test_runs_that_are_still_going_are_drawn_as_far_as_they_are(drawn):
    write_run("all/long", [(0, 0), (10, 10)])
    write_run("all/short", [(0, 0), (2, 4)], seed=1)
    write_run("all/new", [], seed=2)
    with Path("all/short/progress.csv").open("a") as file:
        file.write("4,")
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        assert drawn("all")[""]["ppo"].y.tolist() == [0, 3]
    assert re.search("all/new has no rows yet.*all/short", " ".join(str(x.message) for x in caught))


def test_the_interquartile_mean_and_smoothing_by_hand():
    runs = [Curve(np.zeros(1), np.array([y])) for y in (-1000, 1, 2, 3, 4, 5, 6, 50)]
    assert combined(runs, STATISTICS["iqm"]).y == [3.5]
    assert run_curve(np.arange(4.0), np.array([0, 3, 9, 0.0]), 3).y.tolist() == [1.5, 4, 4, 4.5]


def test_the_interval_is_about_two_standard_errors(rng):
    values = rng.normal(3, 2, (20, 100))
    low, high = intervals(values, STATISTICS["mean"])
    np.testing.assert_allclose(high - low, 2 * 1.96 * values.std(axis=1) / 10, rtol=0.15)


@given(st.integers(2, 3000), st.floats(-5, 5))
def test_thinning_keeps_a_straight_line(count, slope):
    x, y, *_ = run_curve(np.arange(count) * 1.0, slope * np.arange(count))
    assert len(x) == min(count, 500)
    np.testing.assert_allclose(y, slope * x, atol=1e-9)


@pytest.mark.parametrize(
    ("ending", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")]
)
def test_each_format_is_written_with_names_as_text(ending, start):
    write_run("a", [(0, 0), (1, 1)], method=HOSTILE)
    flags = ["--smooth", "3", "--statistic", "iqm", "--title", "$\\broken{$"]
    assert main(["plot", "a", "--out", f"é b.{ending}", *flags]) == 0
    data = Path(f"é b.{ending}").read_bytes()
    assert data.startswith(start)
    assert ending != "svg" or (b"_$x^$ &lt;script" in data and b"<script" not in data)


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
