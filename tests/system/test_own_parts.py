"""No stock part takes the place of one that a user's method builds."""

import dataclasses
import json
import zipfile

import numpy as np
import pytest

import meta_mb
from meta_mb.baselines.linear import LinearBaseline
from meta_mb.core import METHODS, UserError
from support import ROOT, TINY_MAML, TINY_PLANNER


class Loud(LinearBaseline):
    def values(self, batch, returns, params):
        raise RuntimeError("this baseline was used")


class LoudTrainer(meta_mb.MAMLTrainer):
    is_loud = False

    def build_processor(self):
        kind = Loud if self.is_loud else type("Quiet", (LinearBaseline,), {})
        return meta_mb.SampleProcessor(self.settings.advantages, kind())


class Shifted(meta_mb.DynamicsEnsemble):
    def step(self, *arguments):
        state, *rest = super().step(*arguments)
        return state + 100, *rest


class ShiftedTrainer(meta_mb.RSTrainer):
    def build_model(self):
        return Shifted(self.env.spec, self.settings.model)


class TwoArgumentTrainer(meta_mb.ARSTrainer):
    def __init__(self, env, settings):
        super().__init__(env, settings)


LOUD = dataclasses.replace(METHODS["maml"], trainer=LoudTrainer)
SHIFTED = dataclasses.replace(METHODS["rs"], trainer=ShiftedTrainer)
BRIEF = {"total_steps": 1, "final_episodes": 0, "evaluation": {"episodes": 0}, "quiet": True}


def test_adapting_uses_the_methods_own_processor(monkeypatch):
    run = meta_mb.train(f"{__name__}:LOUD", **TINY_MAML | BRIEF)
    monkeypatch.setattr(LoudTrainer, "is_loud", True)
    with pytest.raises(RuntimeError, match="this baseline was used"):
        meta_mb.evaluate(run, episodes=1, adapt_episodes=2)


def test_diagnosing_uses_the_methods_own_model():
    run = meta_mb.train(f"{__name__}:SHIFTED", **TINY_PLANNER | BRIEF)
    assert meta_mb.diagnose(run, episodes=1, steps=1)["error"][0] > 20


def test_a_released_run_of_a_users_method_is_not_taken_for_a_stock_one():
    released = ROOT / "tests/system/release/files/ars/snapshots/latest.npz"
    with zipfile.ZipFile(released) as old, zipfile.ZipFile("theirs.npz", "w") as new:
        for name in old.namelist():
            data = old.read(name)
            if name.endswith(".json"):
                manifest = json.loads(data)
                data = json.dumps(manifest | {"run": manifest["run"] | {"method": "theirs:OWN"}})
            new.writestr(name, data)
    with pytest.raises(UserError, match="only the method theirs:OWN"):
        meta_mb.load_policy("theirs.npz")
    assert meta_mb.load_policy("theirs.npz", method=METHODS["ars"]).params


def test_networks_other_than_the_runs_are_noticed():
    def networks(activation, **more):
        def policy(inputs, outputs):
            return meta_mb.MLP((inputs, 3, outputs), activation)

        return meta_mb.Networks(policy=policy, **more)

    class Negated:
        def __init__(self, spec):
            pass

        def init(self, rng):
            return {}

        def apply(self, params, x, xp):
            return -x

    run = meta_mb.train("ars", "toy_envs:Slider-v0", networks=networks("relu"), **BRIEF)
    with pytest.warns(UserWarning, match="policy_network function"):
        meta_mb.load_policy(run, networks=networks("tanh"))
    encoded = networks("relu", encoder=Negated)
    with pytest.raises(UserError, match="no encoder network"):
        meta_mb.load_policy(run, networks=encoded)
    with pytest.raises(UserError, match="only one has an encoder"):
        meta_mb.train("ars", "toy_envs:Slider-v0", init_from=str(run), networks=encoded, **BRIEF)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: meta_mb.train(LOUD, "Pendulum-v1"), "module:name"),
        (lambda: meta_mb.train("ars", "Pendulum-v1", networks={"policy": np.sin}), "not a dict"),
        (lambda: meta_mb.Networks(policy=meta_mb.MLP((1, 1), "relu")), "must be a function"),
    ],
)
def test_natural_mistakes_are_explained(call, message):
    with pytest.raises(UserError, match=message):
        call()


def test_check_env_survives_other_packages_methods(monkeypatch):
    def method(trainer):
        return dataclasses.replace(METHODS["ars"], trainer=trainer)

    theirs = {"two": method(TwoArgumentTrainer), "broken": method(lambda *_: 1 / 0)}
    monkeypatch.setattr(METHODS, "loadable", lambda: iter(theirs.items()))
    monkeypatch.setattr("meta_mb.api.env_check.check_suits", lambda *_: None)
    result = meta_mb.check_env("toy_envs:Slider-v0")
    assert result["methods"] == ["two"]
    assert "ZeroDivisionError" in result["refused"]["broken"]
