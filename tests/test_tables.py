"""Logs as other programs write them, and as spreadsheets save them again."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meta_mb import UserError
from meta_mb.runs import read_progress
from meta_mb.runs.progress import column_for, read_table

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
    "spellings": CLEAN.replace("1000", "1e3").replace("2000,", "2_000,NaN").replace("-", "−"),
    "half-written": CLEAN + "4000,1",
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_other_forms_give_the_same_numbers(text):
    np.testing.assert_equal(read(text), VALUES)
    np.testing.assert_equal(read(text.lstrip("\ufeff"), "utf-16"), VALUES)


def test_a_last_cell_without_a_line_break_is_not_trusted():
    with pytest.warns(UserWarning, match="last Time may be half-written"):
        np.testing.assert_equal(read(CLEAN.rstrip())[-1], [3000, 1234.5, np.nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n_timesteps;Time\n1.000;2\n", "line 2: n_timesteps is '1.000', which may be"),
        ("n_timesteps;Time\n1;2,5\n2;1.125\n3;2.5\n", "line 3: Time"),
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
    table = read_table(".")
    assert [table[column_for(x, table.names)][0] for x in ("n_timesteps", "AverageReturn")] == [
        10,
        5,
    ]
