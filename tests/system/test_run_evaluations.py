"""Scoring and diagnosing many runs, and fine-tuning."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import meta_mb
from meta_mb import UserError
from meta_mb.api import run_evaluations
from meta_mb.cli import main
from support import TINY_GRADIENT
from toy_envs import Doors


class SaysSuccess(Doors):
    """An episode succeeds if its last step is paid."""

    def step(self, action):
        obs, reward, *ends, _ = super().step(action)
        self.count = getattr(self, "count", 0) % 3 + 1
        return obs, reward, *ends, {"is_success": reward > 0 and self.count == 3}


@pytest.fixture(scope="session")
def pretrained(once):
    settings = TINY_GRADIENT | {"total_steps": 1, "algo": {"learning_rate": 0.02}, "history": 0}
    return once("pretrained", meta_mb.train, "ppo", **settings | {"env": "toy_envs:Doors-v0"})


def test_a_policy_gradient_is_fine_tuned_on_the_tasks_that_a_meta_learner_gets(pretrained, trained):
    plain, meta = meta_mb.evaluate(pretrained, 6), meta_mb.evaluate(trained("rl2"), 6)
    tuned = meta_mb.evaluate(pretrained, 6, adapt_steps=3, save_adapted="a.npz")
    assert plain["tasks"] == tuned["tasks"] == meta["tasks"]
    assert plain["returns_by_task"] == [x[:1] for x in tuned["returns_by_task"]]
    assert tuned["returns_by_step"][::3] == [1, 3]  # no fixed choice pays on more than a third
    assert meta_mb.evaluate("a.npz", 2)["mean_return"] == 3


@pytest.mark.parametrize("method", ["promp", "rl2", "ppo"])
def test_success_is_reported_whether_it_adapts_or_not(method, trained, pretrained):
    run, steps = (pretrained, None) if method == "ppo" else (trained(method), 1)
    result = meta_mb.evaluate(run, 3, env=SaysSuccess, horizon=3, adapt_steps=steps)
    returns = np.array(result["returns_by_task"])
    assert np.all(np.mean(returns == 3, 0) <= result["success_by_step"])
    assert np.all(result["success_by_step"] <= np.mean(returns > 0, 0))
    assert result["success_rate"] == result["success_by_step"][-1] > 0


def test_a_folder_is_scored_side_by_side_and_a_failure_stops_nothing(trained, capsys):
    for name, method in {"a": "rl2", "b": "ars", "c": "ars"}.items():
        shutil.copytree(trained(method), f"all/{name}")
    Path("all/c/snapshots/latest.npz").write_bytes(b"PK")
    assert main(["eval", "all", "--episodes", "4", "--jobs", "2"]) == 1
    out, err = capsys.readouterr()
    assert "1 of 3 runs could not be scored" in err
    assert "| rl2 " in out
    assert Path("all/adaptation.png").exists()
    for run in ("all/a", "all/b"):
        stored = json.loads(Path(run, "evaluations/default.json").read_text())
        assert stored.items() >= meta_mb.evaluate(run, 4).items()
        assert stored["options"] == {"episodes": 4}


@pytest.mark.parametrize(
    "options",
    [{"env_instances": 1}, {"env_kwargs": {"token": "hunter2-abc"}}, {"env": "Endless-v0"}],
)
def test_runs_that_may_share_a_robot_take_turns_and_store_no_secret(options, trained, monkeypatch):
    monkeypatch.setattr(run_evaluations, "side_by_side", None)
    monkeypatch.setattr(run_evaluations, "evaluate", lambda *_, **__: {"mean_return": 1})
    monkeypatch.setattr(run_evaluations, "_checked", dict)
    runs = [shutil.copytree(trained("ars"), name) for name in "ab"]
    assert len(meta_mb.evaluate_runs(runs, jobs=2, name="x", **options)) == 2
    assert "hunter2" not in Path("b/evaluations/x.json").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"episode": 3}, "Did you mean episodes"), ({"video": "a.mp4"}, "one run at a time")],
)
def test_a_mistake_shows_before_any_run_is_scored(options, message, trained):
    with pytest.raises(UserError, match=message):
        meta_mb.evaluate_runs(trained("ars"), **options)


def test_diagnose_names_the_observations_and_compares_runs(trained, capsys):
    for method in ("ars", "metrpo"):
        shutil.copytree(trained(method), f"all/{method}")
    flags = ["--steps", "3", "--json", "--log-y", "--names", "place", "$clock"]
    assert main(["diagnose", "all/metrpo", *flags, "--out", "one.svg"]) == 0
    one = json.loads(capsys.readouterr().out)
    each = np.array([one["by_observation"][name] for name in ("place", "$clock")])
    np.testing.assert_allclose(np.sqrt(np.mean(each**2, axis=0)), one["error"], rtol=1e-5)
    assert "$clock" in Path("one.svg").read_text()
    assert "mathdefault" not in Path("one.svg").read_text()
    assert main(["diagnose", "all", *flags]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out) == {"all/metrpo": one}
    assert "all/ars is left out" in err
    assert Path("all/model.png").exists()
