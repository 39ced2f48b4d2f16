"""Schedules, best snapshots, the numbers in `info`, and runs that never began."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import meta_mb
from meta_mb import UserError
from meta_mb.api.requests import Request
from meta_mb.core import METHODS
from meta_mb.core.settings import PolicyRunSettings, RateSettings
from meta_mb.runs import read_progress, read_snapshot
from meta_mb.runs.record import RunRecord
from support import SLIDER, TINY, TINY_SAC, trial
from toy_envs import Slider

BARE = meta_mb.Method("lacks algo", "meta_mb:PPOTrainer", PolicyRunSettings)
QUICK = {"quiet": True, "history": 0, "final_episodes": 0, "evaluation": {"episodes": 0}}


def resolved(method, config=None, **settings):
    with meta_mb.Environment("Slider-v0") as env:
        return Request.of(method, "Slider-v0", None, config, settings).resolved(env)[1]


@pytest.mark.parametrize(
    "method", ["ppo", "sac", "mbpo", "svg", "dhmbpo", "dreamer", "promp", "rl2"]
)
def test_a_chosen_schedule_spans_the_budget(method):
    chosen = resolved(method, total_steps=30_000, algo={"schedule": "cosine"}).algo
    assert chosen.rate_at(15_000) == pytest.approx(0.55 * chosen.learning_rate)
    given = resolved(method, total_steps=30_000, algo={"schedule": "cosine", "schedule_steps": 7})
    assert given.algo.schedule_steps == 7


def test_every_method_with_a_learning_rate_has_a_schedule():
    algos = [getattr(method.settings(), "algo", None) for method in METHODS.own.values()]
    assert {isinstance(x, RateSettings) for x in algos if hasattr(x, "learning_rate")} == {True}


def test_a_schedule_that_is_chosen_over_a_runs_settings_has_its_own_length(trained):
    config = trained("ppo") / "params.json"
    assert resolved("ppo", config, total_steps=50).algo.schedule_steps == 1_000_000
    assert (
        resolved("ppo", config, total_steps=50, algo={"schedule": "cosine"}).algo.schedule_steps
        == 50
    )


def test_a_schedule_in_imagination_ends_with_the_run():
    settings = resolved("meppo", **TINY, total_steps=400, algo={"schedule": "linear"})
    assert settings.algo.schedule_steps == 4 * 8 * 2 * 10 * 20


def test_extending_a_run_leaves_its_schedule():
    algo = TINY_SAC["algo"] | {"schedule": "linear"}
    run = meta_mb.train("sac", **TINY_SAC | QUICK | {"total_steps": 260, "algo": algo})
    assert [x["LearningRate"] for x in read_progress(run)] == pytest.approx([0.0055, 0.001])
    assert json.loads((run / "params.json").read_text())["algo"]["schedule_steps"] == 260


def test_a_sweep_does_not_mix_schedules_of_two_lengths(monkeypatch):
    def sweep(total_steps, **algo):
        settings = QUICK | {"algo": {"schedule": "cosine"} | algo, "total_steps": total_steps}
        return meta_mb.sweep(method="vpg", env="Slider-v0", **settings)

    def begin(waiting, out, *_):
        for point in waiting:
            (out / point.name).mkdir(exist_ok=True)
            record = RunRecord("vpg", resolved("vpg", **point.request.changes).to_json()).to_json()
            (out / point.name / "params.json").write_text(json.dumps(record))
            yield point.name, "it was stopped"

    monkeypatch.setattr("meta_mb.api.sweeps._results", begin)
    sweep(2000)
    with pytest.raises(UserError, match=r"add --algo\.schedule-steps 2000"):
        sweep(9000)
    assert len(sweep(9000, schedule_steps=2000)) == 1


def test_the_best_snapshot_follows_any_column():
    def cost(progress):
        progress.log("Cost", [5, 1, np.nan, 3][int(progress.row["Itr"])])

    snapshots = {"metric": "Cost", "direction": "min", "mode": "gap"}
    settings = QUICK | {"algo": {"directions": 1}, "snapshots": snapshots, "callbacks": cost}
    run = meta_mb.train("ars", SLIDER["env"], preset="default", total_steps=80, **settings)
    meta_mb.resume(run, 160, callbacks=cost, quiet=True)
    assert read_snapshot(run / "snapshots/best.npz").counters["iterations"] == 2
    [best] = meta_mb.evaluate_runs(run, best=True, episodes=2)
    assert best["mean_return"] == meta_mb.evaluate(run / "snapshots/best.npz", 2)["mean_return"]
    assert best["mean_return"] != meta_mb.evaluate(run, 2)["mean_return"]
    assert resolved("ars", snapshots={"metric": "AverageReturn"}).snapshots.keeps_best
    with pytest.warns(UserWarning, match="Did you mean Cost"):
        meta_mb.train(
            "ars", SLIDER["env"], total_steps=1, **settings | {"snapshots": {"metric": "cost"}}
        )


class Telling(Slider):
    def reset(self, **options):
        self.told = 0
        return super().reset(**options)

    def step(self, action):
        self.told += 1
        info = {"arm": {"time": self.told, "name": "left"}} | (
            {"bonus": 4} if self.told == 2 else {}
        )
        return *super().step(action)[:4], info


def test_info_is_logged_at_the_last_step_and_summed_across_segments():
    settings = trial("ppo")[0] | QUICK | {"env": Telling, "horizon": 30, "total_steps": 700}
    for row in read_progress(meta_mb.train("ppo", **settings)):
        assert (row["InfoLast-arm.time"], row["InfoSum-arm.time"]) == (30, 30 * 31 / 2)
        assert row["Info-bonus"] == row["InfoSum-bonus"] == 4


def test_a_sweep_takes_callbacks_and_leaves_a_stopped_run_alone():
    def stop(progress):
        progress.log("Seen", 1)
        progress.stop()

    for _ in range(2):
        [row] = meta_mb.sweep(method="ars", env=SLIDER["env"], callbacks=stop, **QUICK)
        assert [x["Seen"] for x in read_progress(row["run"])] == [1]


def test_a_missing_section_is_named():
    with pytest.raises(
        UserError, match="reads the setting advantages, which PolicyRunSettings lacks"
    ):
        meta_mb.train(f"{__name__}:BARE", SLIDER["env"], out="run", **QUICK)
    assert not Path("run").exists()


def test_only_a_run_that_never_began_gives_way():
    def broken():
        return gym.wrappers.TransformReward(gym.make("Slider-v0"), lambda _: 1 / 0)

    with pytest.raises(meta_mb.RunError):
        meta_mb.train("ars", broken, out="run", **QUICK)
    assert Path("run/params.json").exists()
    meta_mb.train("ars", SLIDER["env"], out="run", total_steps=1, **QUICK)
    Path("mine").mkdir()
    Path("mine/params.json").write_text('{"seed": 1}')
    for name in ("progress.csv", "log.txt", "final.json", *Path("run").glob("tensorboard/*")):
        (name if isinstance(name, Path) else Path("run", name)).unlink()
    for out in ("run", "mine"):
        with pytest.raises(UserError, match="already holds a run"):
            meta_mb.train("ars", SLIDER["env"], out=out, **QUICK)
