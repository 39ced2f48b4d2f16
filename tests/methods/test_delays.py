"""Runs on an environment with a delay."""

import json
import shutil

import numpy as np
import pytest

import meta_mb
from meta_mb import UserError
from meta_mb.core import METHODS
from meta_mb.runs import read_progress, read_snapshot
from support import TINY, assert_same_run, repeatable_rows
from toy_envs import Conveyor

QUIET = {"env": "Conveyor-v0", "final_episodes": 0, "evaluation": {"episodes": 0}, "quiet": True}
SEARCH = QUIET | {"algo": {"directions": 5, "step_size": 0.1, "noise": 0.3}}
# It stores its steps, and never gets to compile an update.
STORING = QUIET | {
    "sampling": {"copies": 3, "segment": 7, "rounds": 5},
    "replay": {"warm_up": 9999},
}


def params_of(run):
    return json.loads((run / "params.json").read_text())


def replayed(run):
    stage = read_snapshot(run).arrays["executor"]["stages"]["learn"]
    return stage["buffer"]["columns"]["observations"][: int(stage["steps"])]


@pytest.fixture(scope="module")
def found(once):
    settings = TINY | {"env": "Conveyor-v0", "total_steps": 1500, "record": True}
    return once("history", meta_mb.train, "metrpo", **settings)


def test_a_run_finds_the_delay_and_learns_what_no_policy_without_history_can(found):
    assert params_of(found)["history"] == meta_mb.check_env("Conveyor-v0")["history"] == 2
    assert "Chose --history 2" in (found / "log.txt").read_text()
    assert read_progress(found)[-1]["ModelSteps"] == 1500
    assert meta_mb.evaluate(found)["mean_return"] > -3.8  # the best plain gain scores about −4.3


def test_predict_keeps_the_history_in_its_state(found):
    meta_mb.collect(found, "two.npz", 2, env_instances=1)
    policy, steps, state = meta_mb.load_policy(found), np.load("two.npz"), None
    for time, (obs, action) in enumerate(zip(steps["observations"], steps["actions"], strict=True)):
        chosen, state = policy.predict(obs, state, time == 20, deterministic=True)
        assert chosen == pytest.approx(action, abs=1e-5)
    for _ in range(9):
        policy.predict([0.0])
    with pytest.warns(UserWarning, match="never given its state"):
        policy.predict([0.0])


def test_files_hold_plain_observations_from_which_another_run_finds_it_before_any_step(found):
    assert np.load(found / "episodes/000000009.npz")["observations"].shape[1] == 1
    run = meta_mb.train("sac", data=str(found), total_steps=1, **STORING)
    assert params_of(run)["history"] == 2
    assert replayed(run).shape == (1500 + 105, 6)


def test_every_step_counts_and_is_kept_and_resuming_repeats_the_run():
    Conveyor.steps = 0
    whole = meta_mb.train("sac", total_steps=840, **STORING)
    assert Conveyor.steps == read_progress(whole)[-1]["n_timesteps"] == 840
    seen = replayed(whole)
    assert len(seen) == 840  # and each has its true past: the belt's end moves the level
    np.testing.assert_allclose(seen[1:20, 1], 0.5 * seen[:19, 4], atol=1e-6)
    part = meta_mb.train("sac", config=whole / "params.json", total_steps=200, quiet=True)
    assert params_of(part)["history"] is None
    shutil.copy(part / "params.json", "undecided.json")
    meta_mb.resume(part, 600, quiet=True)
    shutil.copy("undecided.json", part / "params.json")  # as if killed just after the snapshot
    assert_same_run(meta_mb.resume(part, 840, quiet=True), whole)
    assert params_of(part) == params_of(whole)


def test_workers_begin_again_without_losing_a_step():
    run = meta_mb.train("sac", total_steps=3000, executor="processes", record=True, **STORING)
    recorded = sum(len(np.load(x)["rewards"]) for x in (run / "episodes").iterdir())
    assert replayed(run).shape == (recorded, 6) == (read_progress(run)[-1]["n_timesteps"], 6)


def test_finding_none_changes_nothing_and_seeds_that_find_their_own_are_one_group(drawn):
    plain = STORING | {"env": "Slider-v0", "total_steps": 1000}
    free, fixed = (meta_mb.train("sac", history=x, **plain) for x in (None, 0))
    assert repeatable_rows(free) == repeatable_rows(fixed)
    assert params_of(free)["history"] == 0
    other = meta_mb.train("sac", seed=1, **plain)
    (other / "params.json").write_text(json.dumps(params_of(other) | {"history": 4}))
    assert [len(lines) for lines in drawn([free, other]).values()] == [1]


def test_random_search_finds_the_delay_from_random_steps_which_count():
    Conveyor.steps = 0
    run = meta_mb.train("ars", total_steps=800, **SEARCH)
    assert params_of(run)["history"] == 2
    assert [row["n_timesteps"] for row in read_progress(run)] == [200, 400, 600, Conveyor.steps]


def test_a_policy_is_kept_if_no_steps_are_left_and_its_settings_suit_an_heir():
    run = meta_mb.train("ars", total_steps=600, **SEARCH)
    assert params_of(run)["history"] is None
    assert "--history 2 would help" in (run / "log.txt").read_text()
    assert params_of(meta_mb.resume(run, 800, quiet=True))["history"] == 2
    heir = meta_mb.train("ars", config=run / "params.json", init_from=str(run), quiet=True)
    assert params_of(heir)["history"] == 2


def test_a_given_history_is_kept_and_inherited():
    run = meta_mb.train("ars", history=5, total_steps=600, **SEARCH)
    assert METHODS["ars"].preset("paper").history == 0
    heir = meta_mb.train("ars", init_from=str(run), total_steps=600, **SEARCH)
    assert params_of(run)["history"] == params_of(heir)["history"] == 5
    with pytest.raises(UserError, match="has history 5, not 1"):
        meta_mb.train("ars", init_from=str(run), history=1, **SEARCH)


@pytest.mark.parametrize(
    ("method", "env", "message"),
    [("rl2", "Doors-v0", "remembers by itself"), ("dreamer", "MetaMB/PixelPoint-v0", "FrameStack")],
)
def test_a_history_is_refused_where_it_cannot_serve(method, env, message):
    with pytest.raises(UserError, match=message):
        meta_mb.train(method, env, history=1)
