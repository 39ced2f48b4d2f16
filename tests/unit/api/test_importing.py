"""Other people's data. In each counting source, an observation is followed by the next number."""

import json
import pickle
from pathlib import Path

import gymnasium as gym
import h5py
import minari
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import meta_mb
from meta_mb import UserError
from meta_mb.cli import main
from meta_mb.datasets.reading import read_dataset
from meta_mb.dynamics.model import transitions_of
from meta_mb.runs.episodes import as_batch
from meta_mb.stages.fit import _with_known_outcomes

LOG = """time,batch,Level (m),set point,valve,cost
0,a,1.5,7,0.25,-1
1,a,2.5,7,0.5,-2
2,a,3.5,7,,
3,b,11.5,7,0.75,-3
4,b,12.5,7,1,-4
9,b,20.5,7,0.5,-5
10,b,21.5,7,0,0
"""
COLUMNS = {"observations": ["Level (m)", "set point"], "actions": "valve", "reward": "cost"}


def imported(path, **options):
    Path("out.npz").unlink(missing_ok=True)
    return meta_mb.import_data(path, "out.npz", **options), dict(np.load("out.npz"))


def table(text, name="log.csv", **options):
    Path(name).write_text(text)
    return imported(name, **COLUMNS | {"episode": "batch"} | options)


def test_no_step_spans_an_episodes_end_or_a_gap():
    found, steps = table(LOG)
    assert steps["observations"][:, 0].tolist() == [1.5, 2.5, 11.5, 20.5]
    assert steps["next_observations"][:, 0].tolist() == [2.5, 3.5, 12.5, 21.5]
    assert (steps["actions"].ravel().tolist(), steps["rewards"].tolist()) == (
        [0.25, 0.5, 0.75, 0.5],
        [-1, -2, -3, -5],
    )
    assert steps["truncated"].tolist() == [False, True, True, True]
    assert (found["episodes"], found["steps"], found["constant"]) == (2, 4, ["set point"])
    assert found["mean_return"] == -11 / 2
    assert found["ranges"]["valve"] == [0.25, 0.75]
    assert "1 gap(s) in time" in found["findings"][0]


@pytest.mark.parametrize(
    "saved",
    [
        LOG.replace(",", ";").replace(".", ","),
        LOG.replace(",", "\t").upper(),
        "Plant 4, exported\n\n" + LOG.replace("\n2,", "\n,,,,,\n\n2,").rstrip(),
        "\ufeff" + LOG.replace("\n", "\r\n").replace(",", " , "),
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_ones_steps(saved):
    np.testing.assert_equal(table(saved)[1], table(LOG)[1])


def test_parquet_with_dates_gives_the_same_steps():
    steps = table(LOG)[1]
    frame = pd.read_csv("log.csv")
    frame.assign(time=pd.to_datetime(frame["time"], unit="m")).set_index("time").rename_axis(
        None
    ).to_parquet("log.parquet")
    np.testing.assert_equal(imported("log.parquet", **COLUMNS, episode="batch")[1], steps)


def clocked(times, name="time", **options):
    """The first observations of the steps in a log that counts its rows."""
    rows = "".join(f'"{time}",{row},0\n' for row, time in enumerate(times))
    Path("log.csv").write_text(f"{name},x,u\n{rows}")
    steps = imported("log.csv", observations="x", actions="u", **options)[1]
    return steps["observations"].ravel().tolist()


@pytest.mark.parametrize(
    "form", ["%d.%m.%Y %H:%M", "%m/%d/%Y %H:%M:%S", "%d %b %Y %H:%M", "%H:%M:%S", "%Y-%m-%d %H:%M"]
)
def test_a_gap_is_found_in_times_of_any_usual_form_and_midnight_is_none(form):
    times = pd.Timestamp("2024-03-14 23:58") + pd.to_timedelta([0, 1, 2, 3, 9, 10], "min")
    assert clocked(times.strftime(form)) == [0, 1, 2, 4]
    with pytest.raises(UserError, match="times that rise"):
        clocked(times[::-1].strftime(form))


def test_times_that_may_mean_two_things_are_refused_until_the_user_says_which():
    times = [f"{day:02}/03/2024 {hour:02}:00" for day in (1, 2) for hour in (0, 8, 16)]
    with pytest.raises(UserError, match="the day or the month may come first"):
        clocked(times)
    assert clocked(times, time_format="%d/%m/%Y %H:%M") == [0, 1, 2, 3, 4]
    rounded = np.floor(1.3 * np.arange(40))
    with pytest.raises(UserError, match="uneven or rounded"):
        clocked(rounded)
    assert len(clocked(rounded, time="none")) == len(clocked(rounded, name="T")) == 39


def test_a_terminal_row_with_an_action_and_a_reward_is_the_terminating_step():
    Path("log.csv").write_text("x,u,r,done\n1,1,0,0\n2,2,100,1\n5,1,7,0\n6,,,1\n")
    found, steps = imported("log.csv", observations="x", actions="u", reward="r", terminated="done")
    assert (steps["rewards"].tolist(), found["episodes"]) == ([0, 100, 7], 2)
    assert (steps["terminated"].tolist(), steps["truncated"].any()) == ([False, True, True], False)
    assert found["ranges"]["x"] == [1, 6]


def test_a_row_that_lacks_cells_is_refused_or_cut_out():
    with pytest.raises(UserError, match="line 3: 5 cells under 6 names"):
        table(damaged := LOG.replace("1,a,2.5,", "1,a,"))
    assert table(damaged, cut_bad_rows=True)[1]["observations"][:, 0].tolist() == [11.5, 20.5]


def test_a_folder_joins_logs_without_rewards_unless_their_columns_differ():
    Path("log.csv").write_text("x,y,u\n1,2,0\n3,4,5\n5,6,0\n")
    Path("days").mkdir()
    for day in "ab":
        meta_mb.import_data("log.csv", f"days/{day}.npz", observations=["x", "y"], actions="u")
    data = read_dataset(Path("days"))
    assert (data.has_rewards, data.steps["truncated"].tolist()) == (False, [False, True] * 2)
    meta_mb.import_data("log.csv", "days/c.npz", observations=["y", "x"], actions="u")
    with pytest.raises(UserError, match=r"c.npz has the columns \['y', 'x'\]"):
        read_dataset(Path("days"))


@pytest.mark.parametrize(("cell", "shown"), [("", "blank"), ("#N/A", "'#N/A'"), ("inf", "'inf'")])
def test_a_bad_cell_is_refused_by_line_and_column_or_cut_out(cell, shown):
    damaged = LOG.replace("1,a,2.5", f"1,a,{cell}")
    with pytest.raises(UserError, match=rf"log.csv, line 3: Level \(m\) is {shown}"):
        table(damaged)
    assert not Path("out.npz").exists()
    found, steps = table(damaged, cut_bad_rows=True)
    assert steps["observations"][:, 0].tolist() == [11.5, 20.5]
    assert "1 bad row(s)" in found["findings"][1]


def test_the_command_needs_no_reward_or_episode_and_keeps_the_names(capsys):
    Path("log.csv").write_text("x,$u$,fell\n1,0,no\n2,1,no\n3,0,yes\n9,1,no\n10,0,no\n")
    words = ["import", "log.csv", "--observations", "x", "--actions", "$u$", "--out", "out.npz"]
    assert main([*words, "--terminated", "fell", "--discrete-actions"]) == 0
    assert "2 episode(s), 3 steps, 1 termination(s)" in capsys.readouterr().out
    data = read_dataset(Path("out.npz"))
    assert (data.has_rewards, data.spec().discrete, data.spec().action_names) == (
        False,
        True,
        ["$u$"],
    )
    assert data.steps["terminated"].tolist() == [False, True, False]
    assert main(words) == 2
    assert "exists already" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"actions": "valv"}, "no column valv. Did you mean valve"),
        ({"actions": "set point"}, "as an observation and as an action"),
        ({"actions": ["valve", "VALVE"]}, "valve is named twice"),
        ({"observations": []}, "columns must be named"),
        ({"time": "cost"}, "cost must hold numbers or times that rise"),
        ({"episode": "time"}, "no two good rows"),
    ],
)
def test_a_wrong_request_names_its_cause(options, message):
    with pytest.raises(UserError, match=message):
        table(LOG, **options)


@pytest.mark.parametrize("has_timeouts", [True, False])
def test_d4rl_without_next_observations_keeps_wrong_ones_from_the_model(has_timeouts):
    with h5py.File("data.hdf5", "w") as file:
        file["observations"] = np.float32([[0], [1], [2], [10], [11], [12], [13], [20], [21]])
        file["actions"], file["rewards"] = np.zeros((9, 1)), np.arange(9.0)
        file["terminals"] = np.arange(9) == 2
        if has_timeouts:
            file["timeouts"] = np.arange(9) == 6
    steps = imported("data.hdf5", horizon=4)[1]
    assert steps["rewards"].tolist() == [0, 1, 2, 3, 4, 5, 7]
    assert np.flatnonzero(steps["terminated"]).tolist() == [2]
    del steps["format_version"]
    fitted = _with_known_outcomes(transitions_of(as_batch(steps)))
    np.testing.assert_array_equal(fitted["next_observations"], fitted["observations"] + 1)
    assert fitted["next_observations"][fitted["terminated"]].tolist() == [[2]]


def test_imitations_two_forms_are_read_without_unpickling():
    obs, acts = [[[0.0], [1], [2]], [[10.0], [11]]], [[[0.5], [0.6]], [[0.7]]]
    Path("folder").mkdir()
    rows = pa.table({"obs": obs, "acts": acts, "terminal": [True, False], "infos": ["x", "y"]})
    with pa.ipc.new_stream("folder/data.arrow", rows.schema) as stream:
        stream.write_table(rows)
    Path("folder/state.json").write_text(json.dumps({"_data_files": [{"filename": "data.arrow"}]}))
    joined = {"obs": np.concatenate(obs), "acts": np.concatenate(acts)}
    np.savez("old.npz", **joined, indices=[2], terminal=[True, False], infos=np.array([{}] * 3))
    for path in ("folder", "old.npz"):
        steps = imported(path)[1]
        assert steps["next_observations"].ravel().tolist() == [1, 2, 11]
        assert (steps["terminated"].tolist(), "rewards" in steps) == ([False, True, False], False)
    Path("oldest.pkl").write_bytes(pickle.dumps(obs))
    with pytest.raises(UserError, match="is a pickle"):
        imported("oldest.pkl")


@pytest.mark.filterwarnings("ignore::UserWarning:minari")
@pytest.mark.parametrize("data_format", ["hdf5", "arrow"])
def test_what_minari_collects_is_read(data_format, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path.cwd()))
    env = gym.make("CartPole-v1")
    seen, ends = [env.reset(seed=0)[0]], [False]
    while not ends[-1]:
        obs, _, terminated, _, _ = env.step(1)
        seen.append(obs), ends.append(terminated)
    ones = np.ones(len(seen) - 1, int)
    columns = {"rewards": 1.0 * ones, "terminations": ends[1:], "truncations": ones < 0}
    episode = minari.data_collector.EpisodeBuffer(
        observations=np.array(seen), actions=ones, **columns
    )
    minari.create_dataset_from_buffers("pole-v0", [episode], env, data_format=data_format)
    steps = imported("pole-v0")[1]
    np.testing.assert_array_equal(steps["next_observations"], seen[1:])
    assert steps["terminated"][-1]
    assert read_dataset(Path("out.npz")).spec().options.shape == (1, 2)


def test_minari_reads_what_collect_writes(finished_run, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path.cwd()))
    returns = meta_mb.collect(finished_run, "slider-v0", 2, format="minari")["returns"]
    episodes = list(minari.load_dataset("slider-v0"))
    assert [x.rewards.sum() for x in episodes] == pytest.approx(returns)
    np.testing.assert_allclose(episodes[0].rewards, -np.abs(episodes[0].observations[1:, 0]))
