"""Logs as other programs write them, and as spreadsheets save them again."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meta_mb import UserError, load_progress
from meta_mb.runs import read_progress

CLEAN = "n_timesteps,AverageReturn,Time\n1000,-1.125,0.5\n2000,,1.25\n3000,1234.5,2\n"
VALUES = [[1000, -1.125, 0.5], [2000, np.nan, 1.25], [3000, 1234.5, 2]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def read(text, encoding="utf-8"):
    Path("mes données.csv").write_bytes(text.encode(encoding))
    rows = read_progress("mes données.csv")
    assert list(rows[0]) == ["n_timesteps", "AverageReturn", "Time"]
    return [list(row.values()) for row in rows]


FORMS = {
    "clean": CLEAN,
    "mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "doubled ends": CLEAN.replace("\n", "\r\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", ", "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "thousands": GERMAN.replace("000", ".000").replace("1234", "1.234"),
    "quoted thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "excel's hint": "sep=;\n" + GERMAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "title": "Run 3, as of Friday, by me, unchecked\n\n" + CLEAN,
    "padded title": "Résultats;;\n" + GERMAN,
    "spare columns": CLEAN.replace("\n", ",,\n"),
    "spellings": CLEAN.replace("1000", "1e3").replace("2000,", "2000.,NaN").replace("-", "−"),
    "a separator after each row": CLEAN.replace("5\n", "5,\n"),
    "half-written": CLEAN + "4000,1",
    "half a number": CLEAN + "4000,-1e-",
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_other_forms_give_the_same_numbers(text):
    np.testing.assert_equal(read(text), VALUES)
    np.testing.assert_equal(read(text.lstrip("\ufeff"), "utf-16"), VALUES)


def test_millions_settle_what_a_point_means():
    Path("progress.csv").write_text("Itr;Time\n1.000;2\n1.000.000;3\n")
    assert [row["Itr"] for row in read_progress(".")] == [1e3, 1e6]


def test_a_last_cell_without_a_line_break_is_not_trusted():
    with pytest.warns(UserWarning, match="last Time may be half-written"):
        np.testing.assert_equal(read(CLEAN.rstrip())[-1], [3000, 1234.5, np.nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n_timesteps;Time\n1.000;2\n", "line 2: n_timesteps is '1.000', which may be"),
        ("n_timesteps;Time\n1;2,5\n2;1.125\n3;2.5\n", "line 4: Time is '2.5', but others"),
        ("n_timesteps;Time\n1.000.000;2.5\n", "line 2: Time is '2.5', but others"),
        ('n_timesteps,Time\n1,"2,500"\n', "may be a fraction or thousands"),
        ("n_timesteps,Time\n1,2,5\n", "line 2: 3 cells under 2 names"),
        ("n_timesteps,Time\n1\n2,3\n", "line 2: 1 cells"),
        ("n_timesteps,Time\n1,soon\n", "line 2: Time is 'soon'"),
        ("Time,Itr,Time\n1,2,3\n", "two columns named Time"),
    ],
)
def test_what_is_unclear_is_named(text, message):
    with pytest.raises(UserError, match=message):
        read(text)


@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False)] * 2), max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from(".,"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_any_dialect_comes_back(rows, separator, mark, quoting):
    rows, text = [(0.5, 1.0), *rows], io.StringIO()
    cells = [[repr(x).replace(".", mark) for x in row] for row in rows]
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([["a", "b"], *cells])
    Path("progress.csv").write_bytes(text.getvalue().encode())
    assert [(row["a"], row["b"]) for row in read_progress(".")] == rows


@pytest.mark.parametrize(
    "text",
    [
        "Step_1-AverageReturn,EnvTrajs-AverageReturn,n_timesteps\n99,5,10\n",  # meta-mb, 2019
        "train-AverageReturn,n_timesteps,Data-EnvTrajs-AverageReturn\n99,10,5\n",
        "Step_10-AverageReturn,Step_9-AverageReturn,n_timesteps\n5,99,10\n",  # ProMP
        'Evaluation/AverageReturn,Note,TotalEnvSteps\n5,"[1, 2]",10\n',  # garage
        "rollout/ep_rew_mean,time/fps,time/total_timesteps\n5,99,10\n",  # Stable-Baselines3
    ],
)
def test_other_libraries_names_are_understood(text):
    Path("progress.csv").write_text(text)
    assert load_progress(".")[["n_timesteps", "AverageReturn"]].to_numpy().tolist() == [[10, 5]]


@pytest.mark.parametrize("text", ["", "\n", "Itr,Ti", "Itr,Time\n", "Itr;Time\n", "Itr,Time\n0"])
def test_a_log_that_has_only_begun_has_no_rows(text):
    Path("progress.csv").write_text(text)
    assert read_progress(".") == []
    assert load_progress(".").empty


def test_every_float_comes_back_exactly(rng):
    values = rng.integers(2**64, size=20_000, dtype=np.uint64).view(float)
    values = values[np.isfinite(values)].tolist()
    Path("progress.csv").write_text("".join(["x\n", *(f"{x!r}\n" for x in values)]))
    assert [row["x"] for row in read_progress(".")] == values


def test_progress_is_one_frame_with_each_rows_run():
    logs = {
        "a": "Itr,AverageReturn,seed\n0,1.5,70\n1,,71\n",
        "b": "Mein Lauf\nitr;average return;Note\n0;2,5;gut\n;;\n",
        "c": "Itr,AverageReturn\n",
    }
    for seed, (name, text) in enumerate(logs.items()):
        Path(name).mkdir()
        Path(name, "progress.csv").write_text(text)
        Path(name, "params.json").write_text(json.dumps({"method": "m", "env": "E", "seed": seed}))
    frame = load_progress("a", Path("b"), "c")
    assert frame.astype(object).fillna(-1).to_dict("list") == {
        "run": ["a", "a", "b"],
        "method": ["m"] * 3,
        "env": ["E"] * 3,
        "seed": [0, 0, 1],
        "Itr": [0, 1, 0],
        "AverageReturn": [1.5, -1, 2.5],
        "seed_logged": [70, 71, -1],
        "Note": [-1, -1, "gut"],
    }
    assert frame.equals(load_progress("."))
    assert frame.equals(load_progress(["a", "b"]))
    assert load_progress("c").empty


def test_only_reading_a_table_loads_pandas():
    modules = (
        "meta_mb.runs.logger, meta_mb.evaluation.loading, meta_mb.api.training, meta_mb.api.sweeps"
    )
    program = f"import sys, {modules}; sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
