"""The command and the scripts, as a user meets them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import imageio.v2 as imageio
import numpy as np
import pytest

from meta_mb.cli import main
from meta_mb.core import METHODS
from support import ROOT, TINY, finish, python

LIGHT_PACKAGES = """
    cli api.training api.evaluation api.playback stages workers samplers policies buffers
    networks environments runs core
"""
NO_DISPLAY = {"DISPLAY": "", "WAYLAND_DISPLAY": ""}


@pytest.fixture(scope="module")
def cheetah(tmp_path_factory):
    """`make run`'s script, cut short, on a machine whose OpenGL is switched off."""
    folder = tmp_path_factory.mktemp("cheetah")
    (folder / "tiny.json").write_text(json.dumps(TINY))
    flags = ["--config", "tiny.json", "--horizon", "10", "--total-steps", "150"]
    variables = {"MUJOCO_GL": "disable"}
    process = python(ROOT / "experiments/mbmpo_run.py", *flags, cwd=folder, variables=variables)
    outputs = finish(process)
    return folder, *(folder / "runs").iterdir(), *outputs


def test_a_run_shows_progress_ends_with_its_results_and_leaves_no_litter(cheetah):
    folder, run, out, err = cheetah
    *_, score, snapshot, plot = out.splitlines()
    assert "left" in out
    assert score.startswith("Final return: ")
    assert folder / snapshot.removeprefix("Snapshot: ") == run / "snapshots/latest.npz"
    assert imageio.imread(folder / plot.removeprefix("Plot: ")).std() > 0
    assert err == ""
    assert {path.name for path in folder.iterdir()} == {"tiny.json", "runs"}


@pytest.mark.parametrize("backend", ["", "disable"], ids=["opengl", "sketch"])
def test_without_a_display_the_policy_is_filmed(backend, cheetah):
    shutil.copytree(cheetah[1], "run")
    variables = NO_DISPLAY | {"MUJOCO_GL": backend}
    out, err = finish(python(ROOT / "experiments/sim_policy.py", "run", variables=variables))
    assert "Episode 1: return" in out
    assert backend == "" or "sketch" in err
    frames = np.array(imageio.mimread("run/policy.mp4"), float)
    assert len(frames) == 10
    assert np.abs(frames[0] - frames[-1]).mean() > 0.5


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs Xvfb for a display")
def test_with_a_display_the_policy_plays_in_a_window(cheetah):
    command = ["xvfb-run", "-a", sys.executable, ROOT / "experiments/sim_policy.py", cheetah[1]]
    out = subprocess.check_output(command, text=True, timeout=120)
    assert "Episode 1: return" in out
    assert "Video" not in out


def test_the_camera_follows_a_robot_that_has_run_far():
    code = """
import gymnasium, meta_mb_envs
env = gymnasium.make("MetaMB/HalfCheetah-v0", render_mode="rgb_array").unwrapped
env.reset(seed=0)
for place in 0, 30:
    env.simulator.qpos[0, 0] = place
    frame = env.render().astype(int)
    print((frame[..., 0] > frame[..., 1] + 20).sum())  # it is reddish, and the floor is not
env.close()
"""
    near, far = map(int, finish(python("-c", code, variables={"MUJOCO_GL": "osmesa"}))[0].split())
    assert far > near / 2 > 500


def test_help_mistakes_and_the_light_packages_load_no_tensorflow():
    code = f"""
import contextlib, importlib, sys
from meta_mb.cli import main
for name in {LIGHT_PACKAGES.split()}:
    importlib.import_module("meta_mb." + name)
with contextlib.suppress(SystemExit):
    main(["train", "mbmpo", "--help"])
assert main(["train", "mbmpo", "--sede", "1"]) == 2
assert "tensorflow" not in sys.modules
"""
    assert "--model.hidden-sizes" in finish(python("-c", code))[0]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("trian", "Did you mean train?"),
        ("train mbmpoo --env Pendulum-v1", "Did you mean mbmpo?"),
        ("train mbmpo", "--env"),
        ("train mbmpo --env Pendulum-v9", "Did you mean Pendulum-v1?"),
        ("train mbmpo --env Pendulum-v1 --sede 1", "Did you mean --seed?"),
        ("train mbmpo --env Pendulum-v1 --model.members 0", "model.members must be at least 1"),
        ("train mbmpo --env Pendulum-v1 --algo.max-kl nan", "algo.max_kl must be a finite number"),
        ("train mbmpo --env Pendulum-v1 --env-kwargs g=3", "env_kwargs must be a JSON object"),
        ("train mbmpo --env Pendulum-v1 --preset huge", "no preset huge"),
        ("train mbmpo --env Pendulum-v1 --out /dev/null/run", "cannot make the run folder"),
        ("resume nowhere", "not a run folder"),
        ("eval RUN --episodes 0", "episodes must be at least 1"),
        ("eval RUN --env Pendulum-v1", "for 2 observations and 1 actions"),
        ("eval RUN --video film.txt", "must end in"),
        ("play RUN --env Counter-v0 --video film.mp4", "must take render_mode='rgb_array'"),
        ("plot RUN --y AverageRetrun", "Did you mean AverageReturn?"),
    ],
)
def test_a_mistake_gets_one_message_and_exit_code_2(command, message, finished_run, capsys):
    assert main([str(finished_run) if word == "RUN" else word for word in command.split()]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(Path().iterdir())


def test_eval_prints_json_and_follows_its_flags(finished_run, capsys):
    def returns(*flags):
        assert main(["eval", str(finished_run), "--json", *flags]) == 0
        result = json.loads(capsys.readouterr().out)
        assert result["mean_return"] == pytest.approx(np.mean(result["returns"]))
        return result["returns"]

    plain = returns()
    assert len(plain) == 100
    assert returns() == plain != returns("--seed", "1")
    assert returns("--stochastic") != plain
    assert all(-2.15 < x < -0.85 for x in returns("--horizon", "1"))
    assert len(returns("--episodes", "3", "--video", "film.gif")) == 3
    assert len(imageio.mimread("film.gif")) > 3


def test_plot_draws_the_columns_that_are_asked_for(finished_run):
    flags = ["--x", "Time", "--y", "KL", "ImaginedReturn", "--out", "curves.svg"]
    finish(python(ROOT / "experiments/plot_progress.py", finished_run, *flags))
    assert all(
        label in Path("curves.svg").read_text() for label in ("seconds", "KL", "ImaginedReturn")
    )


def test_list_names_methods_and_tasks(capsys):
    assert main(["list", "--json"]) == 0
    names = json.loads(capsys.readouterr().out)
    assert names["methods"] == list(METHODS)
    assert {"MetaMB/SlimHumanoid-v0", "Pendulum-v1"} <= set(names["envs"])
