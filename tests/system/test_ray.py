"""Workers as Ray actors, on two nodes that share this machine."""

import contextlib
import os
import signal
import socket
import sys
import time
from functools import partial
from pathlib import Path
from unittest import mock

import cloudpickle
import numpy as np
import psutil
import pytest
import ray
from ray._private import ray_constants

import meta_mb
from endings import check_ending, is_alive
from meta_mb import RunError, UserError
from meta_mb.core.settings import RunSettings
from meta_mb.environments.portable import Portable
from meta_mb.runs import read_progress
from meta_mb.workers.asynchronous import AsyncExecutor
from meta_mb.workers.on_ray import connected, launcher
from meta_mb.workers.pool import WorkerPool
from speed.loopback import PLACED, offline, two_nodes
from support import ROOT, finish, python, trial
from toy_children import device_in
from toy_stages import NUMBERS, TOTAL, Mirror, Sink, Source, run_to

RAY = {"executor": "ray", "quiet": True}
LOOPBACK = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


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

    with WorkerPool("Slider-v0", settings) as pool:
        source = pool.add_first({"a": partial(Source, "a", delay=0.02)}, is_replaceable=True)
        workers = [source, pool.add({"sink": Sink}, for_data=False)]
        executor = AsyncExecutor(workers, ["a"], [], settings.workers)
        with pytest.warns(UserWarning, match="a was lost.*restarting"):
            run_to(executor, 300, lose_the_node)
        assert executor.state()["stages"]["sink"]["seen"] == [f"a{n}" for n in range(300)]
        executor.close()


def test_weights_are_stored_once_for_all_workers_and_data_of_any_size_arrives(cluster):
    changes = {"executor": "ray", "ray_address": cluster.address, "workers": PLACED}
    with WorkerPool("Slider-v0", RunSettings().merged(changes)) as pool:
        workers = [pool.add_first({"a": Mirror}, True), pool.add({"b": Mirror}, False)]
        mirrors = [worker.stages[name] for worker, name in zip(workers, "ab", strict=True)]
        for worker in workers:
            worker.begin_building()
            worker.finish_building()
        for size in (1, 100_000, 1_500_000):  # in one argument, in several, and too large for that
            inbox = {NUMBERS: [np.arange(size)], TOTAL: {"weights": -np.arange(size)}}
            with mock.patch.object(ray, "put", wraps=ray.put) as put:
                answers = [mirror.step(inbox).samples for mirror in 2 * mirrors]
            np.testing.assert_equal(answers, 4 * [{x.name: inbox[x] for x in inbox}])
            assert put.call_count == 1


def test_on_a_ray_of_its_own_a_killed_run_still_closes_the_robot():
    check_ending(signal.SIGKILL, "ray")


@pytest.mark.parametrize("fails", [False, True])
def test_a_ray_of_its_own_gets_the_loopback_settings_and_the_user_keeps_theirs(fails, monkeypatch):
    def init(address, **options):
        seen.update(
            os.environ, address=address, is_open=ray_constants.ENABLE_RAY_CLUSTER, **options
        )
        seen["configuration"] = Path("~/ray_bootstrap_config.yaml").expanduser().read_text()
        if fails:
            raise OSError("no room")

    # As for a user who has imported Ray already. No Ray starts.
    monkeypatch.setattr(ray, "init", init)
    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)
    monkeypatch.setenv("HOME", str(Path.cwd()))
    for name in LOOPBACK:
        monkeypatch.delenv(name)
    seen, before = {}, dict(os.environ)
    with contextlib.suppress(*[UserError] * fails), connected(None):
        assert os.environ == before
        assert Path(seen["HOME"]).exists()
    wanted = {"address": "local", "is_open": False, "include_dashboard": False}
    assert seen.items() >= (LOOPBACK | wanted | {"configuration": "{}"}).items()
    assert os.environ == before
    assert ray_constants.ENABLE_RAY_CLUSTER
    assert not Path(seen["HOME"]).exists()


def test_a_connection_that_the_user_made_is_used_as_it_is(monkeypatch):
    monkeypatch.setattr(ray, "is_initialized", lambda: True)
    for name in ("init", "shutdown"):
        monkeypatch.delattr(ray, name)
    with connected(None):
        pass


def test_a_killed_run_leaves_nothing_of_its_ray_which_listened_on_loopback_only():
    program = (
        "import os, time, toy_children\n"
        "from meta_mb.workers.on_ray import connected, launcher\n"
        "os.environ.pop('PYTHONBREAKPOINT', None)\n"
        "before = dict(os.environ)\n"
        "with connected(None):\n"
        "    worker = launcher(1)('it', toy_children.Device, patience=5)\n"
        "    theirs = worker.call('variables')\n"
        "    names = [x for x in before if x.startswith(('HOME', 'RAY_USAGE', 'META_MB'))]\n"
        "    print(os.environ == before, all(theirs[x] == before[x] for x in names), flush=True)\n"
        "    time.sleep(200)\n"
    )
    run = python("-c", program)
    try:
        assert run.stdout.readline() == "True True\n"
        family = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
        sockets = [x for process in filter(is_alive, family) for x in process.net_connections()]
    finally:
        run.kill()
    hosts = {address.ip for x in sockets for address in (x.laddr, x.raddr) if address}
    assert {host.removeprefix("::ffff:") for host in hosts} - {"::1"} == {"127.0.0.1"}
    deadline = time.monotonic() + 10
    while left := list(filter(is_alive, family)):
        assert time.monotonic() < deadline, left
        time.sleep(0.1)
    run.communicate()
    assert Path("events").read_text().split().count("closed") == 1


def test_an_actor_passes_on_many_messages_at_once_and_says_that_it_waits(cluster, capsys):
    with connected(cluster.address):
        start, heard = partial(launcher(1), "the device", device_in, Path.cwd(), patience=60), []
        dying, slow = start(0), start(6)
        dying.hear = heard.append
        with (
            mock.patch.object(ray, "get", wraps=ray.get) as get,
            pytest.raises(RunError, match="killed by SIGABRT"),
        ):
            dying.call("signal", signal.SIGABRT, 5000)
        assert heard == list(range(5000))
        assert get.call_count < 1000
        dying.close()
        slow.call("pid")
        slow.close()
    assert "s for the device to close" in capsys.readouterr().err
    assert Path("events").read_text().split()[-1] == "closed"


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
