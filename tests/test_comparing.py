"""Plots and reports of many runs."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import meta_mb
from meta_mb import UserError
from meta_mb.cli import main
from meta_mb.runs import comparing
from meta_mb.runs.curves import STATISTICS, Curve, combined, intervals, run_curve
from meta_mb.runs.outcome import read_outcome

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
        monkeypatch.setattr(comparing, "draw_curves", lambda *given, **_: panels.extend(given[2]))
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


@pytest.fixture
def page(finished_run):
    shutil.copytree(finished_run, "all/real")
    write_run("all/<img src=x>", [(0, 0), (1, 1)], method=HOSTILE, env="Slider-v0", seed=5)
    Path("all/old").mkdir()
    Path("all/old/progress.csv").write_text("TotalEnvSteps,Evaluation/AverageReturn\n10,-77.7\n")
    assert main(["report", "all", "--title", "A & B"]) == 0
    shutil.rmtree("all")
    return Path("report.html").resolve()


def test_a_report_holds_scores_curves_settings_and_a_video(page, finished_run):
    text = page.read_text()
    assert f"<td>{read_outcome(finished_run).score:.3g}</td>" in text
    assert "<td>-77.7</td>" in text
    assert "<td>seed</td>" in text
    assert "<td>env</td>" not in text
    assert "No video of all/&lt;img src=x&gt;" in text
    assert "<script" not in text
    sources = re.findall(r'src="([^;"]*)', text)
    assert sources == ["data:image/png"] * 3 + ["data:video/mp4"]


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
    assert '["A &amp; B",[true,true,true],64]' in shown
