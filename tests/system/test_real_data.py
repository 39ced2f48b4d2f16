"""Recording real steps, and starting a run from stored ones or from a snapshot."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import meta_mb
from meta_mb import Environment, UserError
from meta_mb.cli import main
from meta_mb.runs import read_progress, read_snapshot
from meta_mb.runs.episodes import read_episodes
from support import TINY, TINY_SAC

SPEC = Environment("Slider-v0").spec
STORING = {"quiet": True, "final_episodes": 0, "replay": {"warm_up": 10_000}}  # it never updates


def own_arrays(**changes):
    obs = np.stack([[1, 2, 3, 8, 9], [7] * 5], 1)
    arrays = {
        "observations": obs,
        "next_observations": obs + np.array([1, 0]),
        "actions": [2, 3, 4, 5, 3],
    }
    arrays |= {"rewards": np.ones((5, 1)), "terminated": [0] * 5, "truncated": [False] * 5}
    np.savez("own.npz", **{k: x for k, x in (arrays | changes).items() if x is not None})
    return Path("own.npz")


def test_a_users_own_arrays_are_read_and_cut_where_they_jump():
    steps = read_episodes(own_arrays(), SPEC)
    assert (steps["actions"].shape, steps["rewards"].shape) == ((5, 1), (5,))
    assert steps["truncated"].tolist() == [False, False, True, False, True]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rewards": None}, "has no rewards"),
        ({"actions": [2, 3, 0, 5, 3]}, "row 2 is outside the bounds"),
        ({"actions": [2, 3]}, r"actions has shape \(2,\), not \(5, 1\)"),
        ({"rewards": [0, 0, np.nan, 0, 0]}, "rewards must hold finite"),
        ({"rewards": np.array([{}] * 5)}, "plain arrays"),
        ({"format_version": 3}, "newer format"),
    ],
)
def test_a_faulty_episode_file_is_explained(changes, message):
    with pytest.raises(UserError, match=message):
        read_episodes(own_arrays(**changes), SPEC)


def test_resuming_takes_in_the_episodes_that_came_after_the_snapshot():
    settings = STORING | {"env_instances": 1, "record": True}
    run = meta_mb.train("sac", "Slider-v0", total_steps=40, **settings)
    shutil.copy(run / "snapshots/latest.npz", "early.npz")
    meta_mb.resume(run, 100, quiet=True)
    shutil.copy("early.npz", run / "snapshots/latest.npz")  # as if it had crashed since
    (run / "final.json").unlink()
    meta_mb.resume(run, 140, quiet=True)
    assert [row["n_timesteps"] for row in read_progress(run)] == [20, 40, 120, 140]
    stored = read_snapshot(run).arrays["executor"]["stages"]["learn"]["buffer"]["columns"]
    np.testing.assert_equal(stored["observations"], read_episodes(run, SPEC)["observations"])
    assert len(stored["rewards"]) == 140


def test_collected_episodes_replace_the_warm_up_and_are_counted_apart(trained, capsys):
    flags = ["--episodes", "25", "--stochastic", "--out", "given.npz"]
    assert main(["collect", str(trained("sac")), *flags]) == 0
    assert "25 episodes, 500 steps" in capsys.readouterr().out
    assert main(["collect", str(trained("sac")), *flags]) == 2
    settings = TINY | {"improve": TINY["improve"] | {"steps": 30, "rivals": 0}}
    run = meta_mb.train(
        "metrpo", "Slider-v0", data="given.npz", total_steps=1, quiet=True, **settings
    )
    [row] = read_progress(run)
    assert (row["n_timesteps"], row["PreloadedSteps"], row["ModelSteps"]) == (100, 500, 600)
    assert row["AverageReturn"] > -20  # at random it is −30


def test_a_run_begins_with_another_runs_policy_model_and_normalisers(trained):
    source, few = (
        trained("metrpo"),
        {"max_epochs": 1, "epoch_steps": 1, "learning_rate": 1e-9, "final_learning_rate": 0},
    )
    run = meta_mb.train(
        "metrpo",
        "Slider-v0",
        init_from=source,
        total_steps=1,
        quiet=True,
        model=few,
        improve={"steps": 0},
    )
    assert read_progress(run)[0]["AverageReturn"] > -12
    old, new = (read_snapshot(x).arrays for x in (source, run))
    np.testing.assert_equal(new["policy"], old["policy"])
    models = (x["executor"]["slots"]["model"]["message"]["w0"] for x in (old, new))
    np.testing.assert_allclose(*models, atol=1e-6)


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("ppo", {"data": "."}, "neither --data"),
        ("sac", {"data": "."}, "no episode files"),
        ("sac", {"data": "absent.npz"}, "cannot read absent.npz"),
        ("sac", {"init_from": "absent"}, "no file or folder absent"),
    ],
)
def test_a_start_that_cannot_be_made_is_refused(method, settings, message, tmp_path):
    with pytest.raises(UserError, match=message):
        meta_mb.train(method, "Slider-v0", out="run", **settings)
    assert not list(tmp_path.iterdir())


def test_a_snapshot_with_other_layers_is_refused(trained):
    with pytest.raises(UserError, match="other layers"):
        meta_mb.train(
            "sac", init_from=trained("sac"), **TINY_SAC | {"policy": {"hidden_sizes": [3]}}
        )
