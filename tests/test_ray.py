"""Workers as Ray actors, on two nodes that share this machine."""

import signal
import socket
import sys
import time
from functools import partial
from pathlib import Path

import cloudpickle
import pytest

import meta_mb
from endings import check_ending
from meta_mb import UserError
from meta_mb.core.settings import RunSettings
from meta_mb.environments.portable import Portable
from meta_mb.runs import read_progress
from meta_mb.workers import Crew, FreeExecutor
from speed.loopback import PLACED, offline, two_nodes
from support import ROOT, finish, python, trial
from toy_stages import Sink, Source, run_to

RAY = {"executor": "ray", "quiet": True}


@pytest.fixture(scope="module", autouse=True)
def _offline():
    with offline(), pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT / "tests"))
        yield


@pytest.fixture(scope="module")
def cluster():
    with two_nodes() as cluster:
        yield cluster


@pytest.mark.parametrize(("method", "taken_in"), [("metrpo", "ModelSteps"), ("sac", "ReplaySteps")])
def test_a_task_is_learned_across_two_nodes(method, taken_in, cluster):
    (settings, least), workers = trial(method), PLACED | {"data_workers": 2}
    settings = settings | {"total_steps": 2 * settings["total_steps"]}
    run = meta_mb.train(method, ray_address=cluster.address, workers=workers, **RAY, **settings)
    last = read_progress(run)[-1]
    assert last[taken_in] == last["n_timesteps"]
    assert meta_mb.evaluate(run)["mean_return"] > least


def test_the_run_goes_on_when_a_node_of_data_workers_is_lost(cluster):
    changes = {"executor": "ray", "ray_address": cluster.address, "workers": PLACED}
    settings, [far] = RunSettings().merged(changes), cluster.worker_nodes

    def lose_the_node():
        if far in cluster.worker_nodes:
            cluster.add_node(resources={"far": 1})
            cluster.remove_node(far, allow_graceful=False)

    with Crew("Slider-v0", settings) as crew:
        source = crew.hire_first({"a": partial(Source, "a", delay=0.02)}, is_replaceable=True)
        workers = [source, crew.hire({"sink": Sink}, for_data=False)]
        executor = FreeExecutor(workers, ["a"], [], settings.workers)
        with pytest.warns(UserWarning, match="a was lost.*restarting"):
            run_to(executor, 300, lose_the_node)
        assert executor.state()["stages"]["sink"]["seen"] == [f"a{n}" for n in range(300)]
        executor.close()


def test_on_a_ray_of_its_own_a_killed_run_still_closes_the_robot():
    check_ending(signal.SIGKILL, "ray")


def test_needs_that_no_node_meets_are_refused(cluster):
    with pytest.raises(UserError, match=r"no Ray node has.*'GPU': 1"):
        meta_mb.train(
            "sac", "Slider-v0", ray_address=cluster.address, workers={"learner_gpus": 1}, **RAY
        )


@pytest.mark.parametrize("listens", [False, True])
def test_an_address_without_ray_is_refused_quickly(listens):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        address, began = f"127.0.0.1:{port.getsockname()[1]}", time.monotonic()
        with pytest.raises(UserError, match=f"no Ray cluster answers at {address}"):
            meta_mb.train("sac", "Slider-v0", ray_address=address, **RAY)
    assert time.monotonic() - began < 15


def test_a_missing_ray_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.delitem(sys.modules, "meta_mb.workers.on_ray", raising=False)
    with pytest.raises(UserError, match=r"pip install 'meta-mb\[ray\]'"):
        meta_mb.train("sac", "Slider-v0", **RAY)


def test_an_environment_reaches_a_machine_that_lacks_its_file():
    Path("lamp.py").write_text(
        "import gymnasium as gym\n"
        "class Lamp(gym.Env):\n"
        "    observation_space = action_space = gym.spaces.Discrete(7)\n"
        "gym.register('Lamp-v0', 'lamp:Lamp')\n"
    )
    Path("sent").write_bytes(cloudpickle.dumps(Portable("lamp:Lamp-v0", with_code=True)))
    Path("lamp.py").unlink()
    arrive = "import gymnasium as g, pickle as p; e = p.load(open('sent', 'rb'))"
    assert finish(python("-c", f"{arrive}; print(g.make(e).action_space.n)"))[0] == "7\n"


def test_a_sweep_runs_on_ray_and_outlives_a_failure():
    grid = {"env_kwargs.fault": [None, "exit"]}
    settings = {"method": "ars", "env": "toy_envs:Slider-v0", "total_steps": 400}
    rows = meta_mb.sweep(grid, backend="ray", quiet=True, **settings)
    assert [row["status"] for row in rows] == ["finished", "failed"]
    assert read_progress(rows[0]["run"])[-1]["n_timesteps"] == rows[0]["n_timesteps"]
