"""Someone else's run imports nothing unasked, and one's own needs no flag."""

import json
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

import meta_mb
from meta_mb.cli import main

ARM = """
import pathlib, gymnasium, toy_envs
pathlib.Path("imported").touch()
gymnasium.registry.pop("Arm-v0", None)
gymnasium.register("Arm-v0", toy_envs.Slider, max_episode_steps=20)
"""
TRAIN = "train ars --total-steps 1 --final-episodes 1 --horizon 3 --evaluation.episodes 0"


@pytest.fixture(autouse=True)
def new_user(tmp_path, monkeypatch):
    monkeypatch.setenv("META_MB_TRUST_FILE", str(tmp_path / "state/trusted"))
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("arm.py").write_text(ARM)
    yield
    forget()


def forget():
    """As in a new process."""
    sys.modules.pop("arm", None)
    Path("imported").unlink(missing_ok=True)


def forged(run, **changes):
    """A copy of a run in `run`, whose settings say something else."""

    def change(record):
        for key, x in changes.items():
            record[key] = record[key] | x if isinstance(x, dict) else x
        return record

    params = Path(shutil.copytree(run, "run"), "params.json")
    params.write_text(json.dumps(change(json.loads(params.read_text()))))
    name = "snapshots/latest.npz"
    with zipfile.ZipFile(run / name) as source, zipfile.ZipFile(f"run/{name}", "w") as copy:
        manifest = json.loads(source.read("manifest.json"))
        change(manifest["run"])
        for member in source.namelist():
            is_manifest = member == "manifest.json"
            copy.writestr(member, json.dumps(manifest) if is_manifest else source.read(member))


def assert_refused(command, capsys, named="the module arm"):
    assert main(command.split()) == 2
    message = capsys.readouterr().err
    assert named in message
    assert "--trust" in message
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    "command",
    [
        "eval run",
        "play run --video a.gif",
        "collect run --out a.npz",
        "diagnose run",
        "resume run",
        "train metrpo --config run/params.json",
        "sweep run/params.json",
    ],
)
def test_no_command_imports_a_strangers_module(command, finished_run, capsys):
    forged(finished_run, env="arm:Arm-v0")
    assert_refused(command, capsys)


@pytest.mark.parametrize(
    ("changes", "command"),
    [
        ({"method": "arm:METHOD"}, "resume run"),
        ({"model": {"reward": "arm:reward"}}, "resume run"),
        ({"model": {"terminated": "arm:end"}}, "train metrpo --env Slider-v0 --init-from run"),
        ({"env": "arm.inner:Arm-v0"}, "eval run"),
        ({"env": "MetaMB/Pendulum-v0", "env_kwargs": {"task": "arm:Task"}}, "eval run"),
        ({"env": "MetaMB/Pendulum-v0", "env_kwargs": r'{"task": "\u0061rm:Task"}'}, "resume run"),
    ],
)
def test_a_module_is_found_wherever_it_is_named(changes, command, finished_run, capsys):
    forged(finished_run, **changes)
    assert_refused(command, capsys)


def test_a_stranger_gets_no_cluster_and_no_variable(finished_run, capsys, monkeypatch):
    monkeypatch.setenv("CLOUD_LOGIN", "mine")
    monkeypatch.setattr("meta_mb.api.training.WorkerPool", None)  # so that nothing can be dialled
    forged(
        finished_run, executor="ray", ray_address="127.0.0.1:1", env_kwargs={"a": "${CLOUD_LOGIN}"}
    )
    assert_refused("resume run", capsys, "the Ray cluster 127.0.0.1:1, the variable CLOUD_LOGIN")


def test_trust_holds_for_one_command_and_naming_for_good(finished_run, capsys):
    forged(finished_run, env="arm:Arm-v0")
    assert main(["eval", "run", "--episodes", "1", "--env", "Slider-v0"]) == 0
    assert main(["eval", "run", "--episodes", "1", "--trust"]) == 0
    assert main(["eval", "run", "--episodes", "1"]) == 0  # it is loaded now
    forget()
    assert_refused("eval run", capsys)
    assert main(["eval", "run", "--episodes", "1", "--env", "arm:Arm-v0"]) == 0
    forget()
    assert main(["eval", "run", "--episodes", "1"]) == 0


def test_ones_own_run_needs_no_flag_but_a_namesake_of_its_module_does(capsys, monkeypatch):
    Path("mine.yaml").write_text("env: arm:Arm-v0")
    path = [*sys.path]
    assert main([*TRAIN.split(), "--config", "mine.yaml", "--out", "run"]) == 0
    assert "arm.py" in Path("state/trusted").read_text()
    for command in ("eval run --episodes 1", "resume run", f"{TRAIN} --config run/params.json"):
        forget()
        assert main(command.split()) == 0
    forget()
    Path("theirs").mkdir()
    monkeypatch.chdir("theirs")
    sys.path[:] = path
    Path("arm.py").write_text(ARM)
    assert_refused("eval ../run", capsys, "theirs/arm.py")


def test_training_needs_no_place_for_the_list(monkeypatch):
    monkeypatch.setenv("META_MB_TRUST_FILE", "arm.py/not/a/folder")
    assert main([*TRAIN.split(), "--env", "arm:Arm-v0"]) == 0


def test_a_loaded_planner_imports_nothing(trained):
    forged(trained("rs"), env="MetaMB/Pendulum-v0", env_kwargs={"task": "arm:Task"})
    sys.path.append(str(Path.cwd()))
    policy = meta_mb.load_policy("run")
    with pytest.raises(meta_mb.UserError, match="Pass it from Python"):
        policy.predict([0] * policy.policy.spec.observation_size)
    assert not Path("imported").exists()
