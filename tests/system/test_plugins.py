"""Methods from other packages, and loading the policies that they build."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import meta_mb
from meta_mb.cli import main
from meta_mb.core import METHODS
from meta_mb.runs import read_progress, read_snapshot
from support import ROOT, finish, python

# Random search compiles nothing, so these runs are quick.
PLUGIN = '''
import dataclasses

import numpy as np

import meta_mb
from meta_mb.core import METHODS
from meta_mb.core.settings import setting


@dataclasses.dataclass(frozen=True)
class Settings(METHODS["ars"].settings):
    gain: float = setting(-1.0, "a factor on the mean action")


class Mirrored(meta_mb.GaussianMLPPolicy):
    """It has the stock policy's weights, and acts otherwise."""

    def distribution(self, params, obs, xp=np):
        stock = super().distribution(params, obs, xp)
        return stock | {"mean": self.gain * stock["mean"]}


class MirroredTrainer(meta_mb.ARSTrainer):
    def build_policy(self):
        policy = Mirrored(self.env.spec, self.settings.policy)
        policy.gain = self.settings.gain
        return policy


class ReLUTrainer(meta_mb.ARSTrainer):
    def build_policy(self):
        other = self.settings.policy.merged({"activation": "relu"})
        return meta_mb.GaussianMLPPolicy(self.env.spec, other)


def network(inputs, outputs):
    return meta_mb.MLP((inputs, 4, outputs), "relu")


class OwnNetworkTrainer(meta_mb.ARSTrainer):
    def __init__(self, env, settings):
        super().__init__(env, settings, networks=meta_mb.Networks(policy=network))


class Backwards(meta_mb.GaussianMLPPolicy):
    kind = "backwards"

    def distribution(self, params, obs, xp=np):
        stock = super().distribution(params, obs, xp)
        return stock | {"mean": -stock["mean"]}


class BackwardsTrainer(meta_mb.ARSTrainer):
    def build_policy(self):
        return Backwards(self.env.spec, self.settings.policy)


OWN_NETWORK = meta_mb.Method("with a network of its own", OwnNetworkTrainer, Settings)
BACKWARDS = meta_mb.Method(
    "with a kind of policy", BackwardsTrainer, Settings, policies={"backwards": "mirror:Backwards"}
)
MIRRORED = meta_mb.Method("random search in a mirror", MirroredTrainer, Settings)
RELU = meta_mb.Method("random search with ReLUs", ReLUTrainer, Settings)
'''
FLAGS = [
    *("--env", "toy_envs:Slider-v0", "--total-steps", "1", "--final-episodes", "2", "--quiet"),
    *("--policy.hidden-sizes", "4", "--policy.activation", "tanh", "--algo.step-size", "0.1"),
    *("--policy.observation-scaling", "none", "--out", "run"),
]
OBSERVATIONS = np.array([[1.0, 0.5], [-2.0, 0.3], [0.2, -1.0]], np.float32)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts the package on the path, with exactly these entry points."""
    site = tmp_path / "site"
    (info := site / "mirror-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mirror\nVersion: 1.0\n")
    (site / "mirror.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(site)

    def forget():
        vars(METHODS).pop("_entry_points", None)
        sys.modules.pop("mirror", None)

    def installed(**entry_points):
        lines = [f"{name} = {value}" for name, value in entry_points.items()]
        (info / "entry_points.txt").write_text("\n".join(["[meta_mb.methods]", *lines]))
        forget()

    yield installed
    forget()


def assert_acts_as(policy, activation, gain):
    """The action, worked out from the stored weights. Its range is 2 to 5."""
    w = {k.removeprefix("policy."): x for k, x in read_snapshot("run").arrays["policy"].items()}
    mean = activation(OBSERVATIONS @ w["w0"] + w["b0"]) @ w["w1"] + w["b1"]
    assert np.abs(mean).max() > 0.01  # or any policy would pass
    actions, _ = policy.predict(OBSERVATIONS, deterministic=True)
    np.testing.assert_allclose(actions, np.clip(3.5 + 1.5 * gain * mean, 2, 5), rtol=1e-5)


def printed(capsys, *words):
    capsys.readouterr()
    try:
        code = main(list(words))
    except SystemExit as exit_:
        code = exit_.code
    assert code == 0
    return capsys.readouterr().out


def test_an_installed_method_is_listed_with_its_flags(install, capsys):
    install(mirrored="mirror:MIRRORED")
    assert "mirrored" in printed(capsys, "train", "--help")
    assert "mirror" not in sys.modules
    assert re.search("mirrored +random search in a mirror", printed(capsys, "list"))
    assert re.search("--gain X +a factor", printed(capsys, "train", "mirrored", "--help"))


def test_it_trains_resumes_and_evaluates_and_gives_the_same_in_processes(install, capsys):
    install(mirrored="mirror:MIRRORED")
    assert main(["train", "mirrored", *FLAGS, "--gain", "-2"]) == 0
    steps = str(int(2 * read_progress("run")[0]["n_timesteps"]))
    assert main(["resume", "run", "--total-steps", steps, "--quiet"]) == 0
    assert len(read_progress("run")) == 2

    install(mirrored="mirror:MIRRORED")  # so that loading has to find it
    assert_acts_as(meta_mb.load_policy("run"), np.tanh, -2)
    assert (
        len(json.loads(printed(capsys, "eval", "run", "--episodes", "3", "--json"))["returns"]) == 3
    )

    more = "--gain", "-2", "--total-steps", steps, "--executor", "processes", "--out", "workers"
    finish(python("-m", "meta_mb", "train", "mirrored", *FLAGS, *more, variables=on_path()))
    np.testing.assert_equal(*(read_snapshot(x).arrays["policy"] for x in ("run", "workers")))


def on_path():
    return {"PYTHONPATH": f"{Path('site').resolve()}:{ROOT / 'tests'}"}


@pytest.mark.parametrize("target", ["no_such_module:METHOD", "mirror:NO_NAME", "mirror:Settings"])
def test_a_broken_entry_point_costs_the_others_nothing(install, capsys, target):
    install(broken=target, mirrored="mirror:MIRRORED")
    assert main(["list"]) == 0
    listing = capsys.readouterr()
    assert {"ppo", "mirrored"} <= set(listing.out.split())
    assert "cannot load the method broken" in listing.err
    assert main(["train", "broken", *FLAGS]) == 2
    assert "cannot load the method broken" in capsys.readouterr().err
    assert main(["train", "ars", *FLAGS]) == 0
    assert_acts_as(meta_mb.load_policy("run"), np.tanh, 1)


def test_a_policy_whose_method_was_uninstalled_needs_it_handed_in(install, capsys):
    install(mirrored="mirror:MIRRORED")
    assert main(["train", "mirrored", *FLAGS]) == 0
    method = METHODS["mirrored"]
    install()
    with pytest.raises(
        meta_mb.UserError, match=r"only the method mirrored can build.*method=\.\.\."
    ):
        meta_mb.load_policy("run")
    assert main(["eval", "run"]) == 2
    assert "mirrored" in capsys.readouterr().err
    assert_acts_as(meta_mb.load_policy("run", method=method), np.tanh, -1)


def test_loading_imports_no_named_module_but_eval_of_ones_own_run_does(install, capsys):
    install()
    assert main(["train", "mirror:MIRRORED", *FLAGS]) == 0
    install()
    with pytest.raises(meta_mb.UserError, match="only the method mirror:MIRRORED can build"):
        meta_mb.load_policy("run")
    assert "mirror" not in sys.modules
    score = json.loads(printed(capsys, "eval", "run", "--episodes", "3", "--json"))

    install()
    policy = meta_mb.load_policy("run", method="mirror:MIRRORED")
    assert_acts_as(policy, np.tanh, -1)
    assert meta_mb.evaluate(policy, 3) == score


def test_a_stock_class_with_other_settings_reloads_as_it_was_without_its_method(install):
    install()
    assert main(["train", "mirror:RELU", *FLAGS]) == 0
    install()
    assert_acts_as(meta_mb.load_policy("run"), lambda x: np.maximum(x, 0), 1)
    assert "mirror" not in sys.modules


def test_a_method_that_brings_its_own_network_builds_it_again(install):
    install(own="mirror:OWN_NETWORK")
    assert main(["train", "own", *FLAGS]) == 0
    assert_acts_as(meta_mb.load_policy("run"), lambda x: np.maximum(x, 0), 1)


def test_a_listed_kind_of_policy_loads_without_its_trainer(install, monkeypatch):
    install(backwards="mirror:BACKWARDS")
    assert main(["train", "backwards", *FLAGS]) == 0
    monkeypatch.setattr(meta_mb.Method, "trainer_class", None)
    assert_acts_as(meta_mb.load_policy("run"), np.tanh, -1)
