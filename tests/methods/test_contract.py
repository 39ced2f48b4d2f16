"""What every method in the registry must do: learn, repeat, resume and reload."""

import json
import re

import numpy as np
import onnxruntime
import pytest

import meta_mb
from meta_mb.core import METHODS
from meta_mb.core.arrays import flatten
from meta_mb.runs import read_snapshot
from support import (
    apart,
    example_of,
    finish,
    python,
    repeatable_rows,
    trial,
)
from toy_envs import Slider
from toy_units import in_other_units


@pytest.fixture(scope="module", params=METHODS)
def method(request):
    return request.param


@pytest.fixture
def run(method, trained):
    return trained(method)


def test_it_learns(method, run):
    score = meta_mb.evaluate(run, stochastic=True)["mean_return"]
    untrained = repeatable_rows(run)[0]["AverageReturn"]
    if untrained is None:  # an offline run takes no steps
        policy = meta_mb.load_policy(run)
        policy.params = policy.policy.init(np.random.default_rng(0))
        untrained = meta_mb.evaluate(policy, stochastic=True)["mean_return"]
    assert untrained < trial(method)[1] < score


def significands(run):
    """The log and the snapshot, with each float stripped of its power of two."""
    rows = repeatable_rows(run)
    values = {f"{number}/{k}": x for number, row in enumerate(rows) for k, x in row.items()}
    values |= {k: x for k, x in flatten(read_snapshot(run).arrays).items() if "checksums" not in k}
    return {k: np.frexp(x)[0] if np.asarray(x).dtype.kind == "f" else x for k, x in values.items()}


def test_n_steps_and_m_more_repeat_a_run_of_n_plus_m_in_any_units(method, run):
    total = trial(method)[0]["total_steps"]
    changes = {"total_steps": total // 3, "quiet": True}
    if "planner" not in trial(method)[0]:  # it draws its noise from the observation's bytes
        changes |= in_other_units(trial(method)[0])
    again = apart(meta_mb.train, method, config=run / "params.json", **changes)
    assert len(repeatable_rows(again)) < len(repeatable_rows(run))
    apart(meta_mb.resume, again, total, quiet=True)
    np.testing.assert_equal(significands(again), significands(run))


def test_every_weight_trains_and_is_saved(run):
    first, last = (
        flatten(read_snapshot(x).arrays) for x in (run / "snapshots/itr_000000.npz", run)
    )
    weights = [name for name in first if re.search(r"[/_]([wb]\d+|cell_.|log_std)$", name)]
    policy = meta_mb.load_policy(run).policy
    is_clone = read_snapshot(run).record.method == "bc"  # which fits the mean alone
    if is_clone or not policy.stochastic or getattr(policy.settings, "std", None) != "learned":
        weights = [name for name in weights if not name.endswith("log_std")]
    weights = [name for name in weights if "/end_" not in name]  # nothing ends in these tasks
    if read_snapshot(run).record.settings["offline"]:
        weights = [x for x in weights if "/model/" not in x and "/fit/" not in x]  # it fits at once
    assert any(name.startswith("policy/") for name in weights)
    assert [name for name in weights if np.array_equal(first[name], last[name])] == []


def test_a_fresh_process_acts_alike_and_only_a_planner_loads_tensorflow(run):
    policy = meta_mb.load_policy(run, reward=Slider().reward)
    spec = policy.policy.spec
    obs = example_of(spec.layout or {"box": [spec.observation_size]})
    plans = bool({"planner", "search"} & policy.record.settings.keys())
    code = f"""
import sys, meta_mb, toy_envs
rules = {{"reward": toy_envs.Slider().reward}} if {plans} else {{}}
print(meta_mb.load_policy({str(run)!r}, **rules).predict({obs}, deterministic=True)[0].tolist())
assert ("tensorflow" in sys.modules) == {plans}
"""
    before = {name: x.copy() for name, x in policy.params.items()}
    meta_mb.evaluate(policy, 3)
    np.testing.assert_equal(policy.params, before)
    assert (
        json.loads(finish(python("-c", code))[0])
        == policy.predict(obs, deterministic=True)[0].tolist()
    )


def test_onnx_runtime_acts_as_predict_does_or_a_planner_is_refused(run):
    policy = meta_mb.load_policy(run)
    if {"planner", "search"} & policy.record.settings.keys():
        with pytest.raises(meta_mb.UserError, match="is a planner"):
            meta_mb.export(run, "policy.onnx")
        return
    inputs = meta_mb.export(run, "policy.onnx")["inputs"]
    session, spec = onnxruntime.InferenceSession("policy.onnx"), policy.controller.policy.spec
    rng, state = np.random.default_rng(0), None
    feed = {name: np.zeros((3, *shape[1:]), np.float32) for name, shape in inputs.items()}
    for _ in range(6):
        feed["observation"] = obs = rng.random(feed["observation"].shape, np.float32)
        if "reward" in feed:
            feed["reward"] = -rng.random(3, np.float32)
        own = spec.unflatten_observations(obs)
        wanted, state = policy.predict(own, state, deterministic=True, reward=feed.get("reward"))
        action, *following = session.run(None, feed)
        np.testing.assert_allclose(action, wanted, atol=1e-5)
        assert len(following) == (state is not None)
        feed.update(zip(["state"], following, strict=False))


def test_the_log_has_the_common_columns_and_stops_at_the_budget(method, run):
    rows = meta_mb.runs.read_progress(run)
    assert list(rows[0])[:5] == ["Itr", "n_timesteps", "Time", "ItrTime", "AverageReturn"]
    assert np.isfinite(rows[0]["EvalReturn"])
    assert [row["Itr"] for row in rows] == list(range(len(rows)))
    assert rows[-2]["n_timesteps"] < trial(method)[0]["total_steps"] <= rows[-1]["n_timesteps"]
