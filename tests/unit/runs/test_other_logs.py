"""Logs in the forms that Stable-Baselines3 and Spinning Up write."""

from pathlib import Path

import pytest

import meta_mb
from meta_mb.runs.comparison import curve_panels
from meta_mb.runs.results import read_runs

MONITOR = '#{"t_start": %s, "env_id": "Pendulum-v1"}\nr,l,t,is_success\r\n'
LOGS = {
    "ours/progress.csv": "Itr,n_timesteps,Time,AverageReturn\n0,10,1,-9\n1,20,2,-8\n",
    "ours/notes/progress.txt": "half done\n",
    "ours/notes/gpu_monitor.csv": "load\n1\n",
    "sb3/progress.csv": "time/fps,rollout/ep_rew_mean,time/total_timesteps,time/time_elapsed,"
    "train/loss,eval/mean_reward\n900,-7.5,2048,2,,\n,,3000,,0.25,-1.5\n800,-6.5,4096,5,0.5,\n",
    "sb3/monitor.csv": MONITOR % 5.0 + "-3.0,7,0.25,True\r\n",
    "vector/0.monitor.csv": MONITOR % 100.0 + "-5.5,10,1.0,False\r\n-3.5,30,4.0,True\r\n",
    "vector/1.monitor.csv": MONITOR % 102.0 + "-4.5,20,0.5,False\r\n",
    "vector/2.monitor.csv": MONITOR % 103.0,
    "spinup/s0/progress.txt": "Epoch\tAverageEpRet\tAverageTestEpRet\tTotalEnvInteracts\tTime\n"
    "1\t-2.125\t-1.5\t4000\t3.25\n2\t-1.125\t-0.5\t8000\t6.5\n",
}


@pytest.fixture(autouse=True)
def logs(scratch_folder):
    for name, text in LOGS.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text.encode())


@pytest.mark.parametrize(
    ("path", "rows"),
    [
        ("sb3", [[2048, 2, -7.5], [4096, 5, -6.5]]),
        ("sb3/monitor.csv", [[7, 0.25, -3]]),
        ("vector", [[10, 1, -5.5], [30, 2.5, -4.5], [60, 4, -3.5]]),
        ("vector/0.monitor.csv", [[10, 1, -5.5], [40, 4, -3.5]]),
        ("spinup", [[4000, 3.25, -2.125], [8000, 6.5, -1.125]]),
        ("spinup/s0/progress.txt", [[4000, 3.25, -2.125], [8000, 6.5, -1.125]]),
    ],
)
def test_their_columns_get_our_names(path, rows):
    table = meta_mb.load_progress(path)[["n_timesteps", "Time", "AverageReturn"]]
    assert table.dropna().to_numpy().tolist() == rows


def test_they_are_drawn_beside_our_runs():
    Path("ours/params.json").write_text('{"method": "ppo", "env": "Pendulum-v1", "seed": 0}')
    runs = read_runs(".", ["AverageReturn"])
    [panel], _ = curve_panels(runs, "n_timesteps", ["AverageReturn"], None)
    ends = {label.split(",")[0]: line.y[-1] for label, line in panel.lines.items()}
    assert ends == {"ppo": -8, "sb3": -6.5, "vector": -3.5, "spinup/s0": -1.125}
