"""Tables of methods against tasks."""

import csv
import json
import re
from pathlib import Path

import pandas as pd
import pytest

import meta_mb
from meta_mb import UserError
from meta_mb.cli import main
from meta_mb.runs.outcome import Outcome
from support import write_run

SCORES = {
    ("ppo", "A-v0"): [1, 2, 6],
    ("ppo", "B-v0"): [100, 300, 500],
    ("trpo", "A-v0"): [0, 2, 10],
    ("trpo", "B-v0"): [100, 100, 100],
}


def finished(name, score, **settings):
    write_run(name, [(0, 0), (100, 2 * score)], total_steps=100, **settings)
    Outcome(100, 1, [score - 1, score + 1]).write(Path(name))


@pytest.fixture
def study():
    for (method, env), scores in SCORES.items():
        for seed, score in enumerate(scores):
            settings = {
                "method": method,
                "env": env,
                "seed": seed,
                "preset": env,
                "horizon": len(env),
            }
            finished(f"all/{method}-{env}-{seed}", score, **settings)
    return "all"


def cells(table, column="score"):
    return {(x["method"], x["env"]): x[column] for x in table.to_dict("records")}


def test_scores_intervals_and_the_aggregate_by_hand(study):
    table = meta_mb.table(study)
    assert [*table] == ["method", "env", "seeds", "score", "low", "high"]
    assert table.iloc[0].tolist() == ["ppo", "A-v0", 3, 3, 1, 6]
    total = "aggregate (min-max)"
    expected = {key: sum(x) / 3 for key, x in SCORES.items()}
    assert cells(table) == pytest.approx(expected | {("ppo", total): 0.4, ("trpo", total): 0.2})
    fixed = meta_mb.table(study, normalize={"A-v0": [0, 1], "B-v0": [100, 200]})
    assert cells(fixed)["ppo", "aggregate (normalised)"] == 2.5
    assert "B-v0: 100 and 200" in fixed.attrs["caption"]
    raw = meta_mb.table(study, statistic="iqm", normalize="none")
    assert cells(raw)["ppo", "aggregate (raw)"] == pytest.approx((2 + 6 + 100 + 300) / 4)


def test_the_probability_of_improvement_by_hand(study):
    def chances(**options):
        table = meta_mb.table(study, labels={"trpo": "TRPO"}, **options)
        assert table["improvement"].isna().tolist() == (table["method"] == "TRPO").tolist()
        return table["improvement"].dropna().tolist()

    assert chances(baseline="trpo") == pytest.approx([4.5 / 9, 7.5 / 9, 6 / 9])
    assert chances(baseline="TRPO", lower_is_better=True) == pytest.approx([0.5, 1.5 / 9, 3 / 9])


def test_any_column_at_the_end_or_at_a_step(study):
    write_run("all/going", [(0, 0), (50, 70)], total_steps=100, seed=9, preset="A-v0", horizon=4)
    with pytest.warns(UserWarning, match="all/going has not finished"):
        assert cells(meta_mb.table(study, column="averagereturn"))["ppo", "A-v0"] == 6
    with pytest.warns(UserWarning, match="all/going has no final score"):
        assert cells(meta_mb.table(study, also="Time"), "Time")["ppo", "A-v0"] == 10
    early = meta_mb.table(study, at=25)
    assert cells(early)["ppo", "A-v0"] == (0.5 + 1 + 3 + 35) / 4
    assert "AverageReturn after 25 real steps" in early.attrs["caption"]


def test_other_arguments_are_another_task_and_other_settings_another_method(study):
    common = {"preset": "A-v0", "horizon": 4}
    finished("all/heavy", 7, env_kwargs={"mass": 2}, **common)
    finished("all/fast", 8, lr=1, **common)
    with pytest.warns(UserWarning, match="no aggregate"):
        table = cells(meta_mb.table(study))
    assert table["ppo", "A-v0, env_kwargs.mass=2"] == 7
    assert (table["ppo, lr=1", "A-v0"], table["ppo", "A-v0"]) == (8, 3)


def test_names_stay_text_in_every_format(study):
    name = "=[a]_b & 5% | *c* <d> $e^$ \\f{~} #--\nε"
    for ending in ("md", "tex", "csv"):
        assert main(["table", study, "--label", "ppo", name, "--out", f"t.{ending}"]) == 0
    escaped = r"=\[a\]\_b \& 5% \| \*c\* \<d\> \$e^\$ \\f{\~} #-- ε"
    assert (
        f"| {escaped} | 3.000 [1.000, 6.000] | 300.0 [100.0, 500.0] |" in Path("t.md").read_text()
    )
    escaped = r"={[}a{]}\_b \& 5\% \textbar{} {*}c{*} \textless{}d\textgreater{} \$e"
    escaped += r"\textasciicircum{}\$ \textbackslash{}f\{\textasciitilde{}\} \#-{}- $\epsilon$"
    assert f"\\midrule\n{escaped} & 3.000 [1.000, 6.000] & " in Path("t.tex").read_text()
    assert pd.read_csv("t.csv").iloc[0].tolist() == [f"'{name}", "A-v0", 3, 3, 1, 6]


def test_the_layouts(study, capsys):
    def lines(*flags):
        assert main(["table", study, "--no-aggregate", "--digits", "0", *flags]) == 0
        return [re.split(r" *\| *", x)[1:-1] for x in capsys.readouterr().out.splitlines()[:3:2]]

    turned = lines("--rows", "tasks", "--methods", "trpo", "ppo")
    assert turned == [["Task", "trpo", "ppo"], ["A-v0", "4 [0, 10]", "3 [1, 6]"]]
    listed = lines("--rows", "both", "--each-seed", "--envs", "B-v0")[1]
    assert listed == ["B-v0", "ppo", "3", "300 [100, 500]", "100, 300, 500"]


@pytest.mark.parametrize(
    "text",
    [
        "method,env,seed,score\nNone,1.5,0,1.5\nNone,1.5,1,-3.5\n",
        "Our results\n\nMethod;Env;Score;Commit\nNone;1.5;1,5;12\n;;;\n None ;1.5;−3,5;ab",
    ],
)
def test_a_file_of_scores_as_people_save_it(text):
    Path("scores.csv").write_text(text)
    assert meta_mb.table("scores.csv").to_numpy().tolist() == [["None", "1.5", 2, -1, -3.5, 1.5]]


def test_performance_profiles_and_the_report(study, monkeypatch):
    drawn = []
    monkeypatch.setattr(
        "meta_mb.runs.profiles.draw_curves", lambda *x: drawn.append(x) or x[0].touch()
    )
    monkeypatch.setattr("meta_mb.api.reports._curves", lambda *_: [])
    text = meta_mb.report(study, videos=0).read_text()
    assert "<td>ppo</td><td>3.000 [1.000, 6.000]</td>" in text
    assert 'alt="Performance profiles"' in text
    x, y, *_ = drawn[0][2][0].lines["ppo"]
    assert [y[x > threshold][0] for threshold in (-1, 0.3, 0.7, 1)] == pytest.approx(
        [1, 0.5, 1 / 6, 0]
    )


def evaluated(run, by_task, steps=100, **options):
    result = {"tasks": [{"mass": 1}, {"mass": 3}], "returns_by_task": by_task}
    result["returns_by_step"] = [sum(x) / 2 for x in zip(*by_task, strict=True)]
    result |= {
        "mean_return": result["returns_by_step"][-1],
        "n_timesteps": steps,
        "options": options,
    }
    Path(run, "evaluations").mkdir()
    Path(run, "evaluations/default.json").write_text(json.dumps(result))


def test_stored_evaluations_give_tables_and_curves(drawn):
    for seed in range(3):
        finished(f"all/{seed}", 0, seed=seed)
    evaluated("all/0", [[0, 2], [2, 6]], env="C-v0")
    evaluated("all/1", [[2, 4], [4, 8]], env="C-v0")
    evaluated("all/2", [[9, 9], [9, 9]], steps=50)
    with pytest.warns(UserWarning, match="all/2 has trained on since"):
        assert cells(meta_mb.table("all", evaluation="default")) == {("ppo", "C-v0"): 5}
    runs = ["all/0", "all/1"]
    assert meta_mb.table(runs, evaluation="default", at=0)["score"].item() == 2
    x, y, band, _ = drawn(runs, evaluation="default")[""]["ppo"]
    assert [x.tolist(), y.tolist(), *band.tolist()] == [[0, 1], [2, 5], [1, 4], [3, 6]]
    meta_mb.plot(runs, "task.mass", evaluation="default", csv="curves.csv")
    rows = csv.DictReader(Path("curves.csv").read_text().splitlines())
    assert [(x["task.mass"], x["value"], x["low"]) for x in rows] == [
        ("1.0", "3.0", "2.0"),
        ("3.0", "7.0", "6.0"),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"column": "AverageRetrun"}, "Did you mean AverageReturn"),
        ({"at": 101}, "only from n_timesteps 0 to 100"),
        ({"baseline": "tpro"}, "Did you mean trpo"),
        ({"labels": {"ppo": "trpo"}}, "trpo twice"),
        ({"normalize": {"A-v0": [0, 1]}}, '"B-v0": '),
        ({"normalize": "minmax"}, "must be min-max"),
        ({"evaluation": "default"}, "meta-mb eval FOLDER"),
        ({"evaluation": "../params"}, "letters, digits"),
        ({"out": "t.xlsx"}, "must end in one of"),
    ],
)
def test_a_mistake_is_named(study, options, message):
    with pytest.raises(UserError, match=message):
        meta_mb.table(study, **options)


def test_a_run_with_no_row_yet_is_left_out(study, drawn):
    write_run("all/new", [], total_steps=100, seed=9, preset="A-v0", horizon=4)
    with pytest.warns(UserWarning, match="all/new has no final score"):
        assert cells(meta_mb.table(study))["ppo", "A-v0"] == 3
    with pytest.warns(UserWarning, match="all/new has no rows yet"):
        drawn(study)


def test_the_evaluation_of_an_unfinished_run_is_left_out():
    finished("all/0", 0)
    write_run("all/1", [(0, 0), (50, 0)], total_steps=100, seed=1)
    evaluated("all/0", [[1], [3]])
    evaluated("all/1", [[9], [9]], steps=50)
    with pytest.warns(UserWarning, match="all/1 has not finished"):
        assert meta_mb.table("all", evaluation="default")["score"].item() == 2


def test_unequal_adaptation_is_pointed_out():
    for method, by_task in {"ppo": [[1], [3]], "promp": [[1, 5], [3, 7]]}.items():
        finished(method, 0, method=method)
        evaluated(method, by_task)
    with pytest.warns(UserWarning, match="ppo is scored after 0 steps .* promp after 1"):
        meta_mb.table("ppo", "promp", evaluation="default")


def test_a_column_that_diverged_has_no_score():
    write_run("run", [(0, 1), (100, float("inf"))], total_steps=100)
    with pytest.raises(UserError, match="AverageReturn of run is inf"):
        meta_mb.table("run", column="AverageReturn")


def test_a_method_has_one_name_on_all_tasks_of_a_half_finished_grid():
    for env, rate, score in [("A-v0", 1, 2), ("A-v0", 5, 9), ("B-v0", 1, 4)]:
        finished(f"all/{env}-{rate}", score, env=env, lr=rate)
    with pytest.warns(UserWarning, match="ppo, lr=5: no aggregate"):
        assert cells(meta_mb.table("all", normalize="none"))["ppo, lr=1", "aggregate (raw)"] == 3


def test_seeds_that_were_stopped_early_are_one_method():
    for seed, steps in enumerate([30, 60]):
        write_run(f"all/{seed}", [(steps, 0)], total_steps=100, seed=seed)
        Outcome(steps, 1, [seed], stopped=True).write(Path(f"all/{seed}"))
    with pytest.warns(UserWarning, match="2 run.s. that a callback stopped"):
        assert cells(meta_mb.table("all")) == {("ppo", "A-v0"): 0.5}


def test_no_log_is_written_over(study):
    before = (log := Path("all/ppo-A-v0-0/progress.csv")).read_text()
    for write in (lambda: meta_mb.table(study, out=log), lambda: meta_mb.plot(study, csv=log)):
        with pytest.raises(UserError, match="write the result elsewhere"):
            write()
    assert log.read_text() == before


def test_a_file_may_have_other_names_for_its_columns_and_seeds():
    rows = "Algorithm,Task,Seed,Return\n\u00e9,T,s0,100\ne\u0301,T,s1,200\n"
    Path("scores.csv").write_text(rows, encoding="utf-8")
    assert cells(meta_mb.table("scores.csv", column="return")) == {("é", "T"): 150}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("who,where,score\na,T,1\n", {}, "nor a file of scores"),
        ("method,env,step,score\na,T,1,1\na,T,2,5\n", {}, "would count as seeds"),
        ("method,env,seed,score\na,T,1,1\na,T,1.0,5\n", {}, "seed 1 twice"),
        ("method,env,score\na,T,1\n", {"column": "env"}, "names the runs"),
        ("method,env,score\na,T,1\n", {"also": "time"}, "has a value of time"),
    ],
)
def test_a_file_that_would_mislead_is_refused(text, options, message):
    Path("scores.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        meta_mb.table("scores.csv", **options)
