"""Plots of many runs."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import meta_mb
from meta_mb import UserError
from meta_mb.cli import main
from meta_mb.runs.aggregates import STATISTICS
from meta_mb.runs.curves import Curve, combined, run_curve
from meta_mb.runs.outcome import Outcome
from support import HOSTILE, write_run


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
        patch.setattr("meta_mb.api.reports.normalized", lambda *_: None)
        patch.setattr("meta_mb.api.reports.draw_profiles", lambda path, *_: path.touch())
        text = meta_mb.report("all", videos=0, **options).read_text()
    scores = sorted(map(float, re.findall(r"<td>(\d\.\d{3})\b", text.split("<h2>Runs")[0])))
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


def test_a_figure_for_print():
    write_run("all/a", [(1, 1), (9, 100)])
    write_run("all/b", [(1, 1), (9, 10)], method="trpo")
    flags = "--label trpo Ours --ylabel Score --log-y --size 3 2 --ylim 1 1e3 --out f.svg"
    assert main(["plot", "all", *flags.split()]) == 0
    text = Path("f.svg").read_text()
    assert 'width="216pt" height="144pt"' in text
    assert re.findall(r"<!-- (.*) -->", text)[-7:] == [
        "1",
        "10",
        "100",
        "1000",
        "Score",
        "Ours",
        "ppo",
    ]


def test_drawing_into_the_users_axes():
    write_run("a", [(0, 0), (4, 1)], method="$\\broken{$")
    axes = Figure().subplots()
    axes.axhline(2, label="expert")
    assert meta_mb.plot("a", ax=axes, xlim=(0, 8)) is axes
    assert axes.lines[1].get_xydata().tolist() == [[0, 0], [4, 1]]
    assert [x.get_text() for x in axes.get_legend().get_texts()] == ["expert", "$\\broken{$"]
    assert axes.get_xlim() == (0, 8)
    assert not Path("plot.png").exists()
    axes.figure.savefig("mine.png")
    with pytest.raises(UserError, match=r"2 panel\(s\)"):
        meta_mb.plot("a", y=["AverageReturn", "Time"], ax=axes)
