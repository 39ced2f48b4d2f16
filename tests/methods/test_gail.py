"""Imitation: the reward, behaviour cloning, and what demonstrations may hold."""

import shutil

import numpy as np
import pytest

import meta_mb
from meta_mb import UserError
from meta_mb.core.arrays import flatten
from meta_mb.datasets.reading import read_steps
from meta_mb.runs import read_progress, read_snapshot
from meta_mb.runs.episodes import as_rows, read_episodes
from support import TINY_GAIL, apart, assert_same_run
from toy_lessons import demos_file, expert_steps


def test_scrambling_the_true_reward_leaves_training_unchanged(trained):
    steps, real = expert_steps(), trained("gail")
    np.savez("demos.npz", **steps | {"rewards": steps["rewards"][::-1] * 50})
    changes = {"env": "toy_lessons:Scrambled-v0", "demos": "demos.npz"}
    scrambled = apart(meta_mb.train, "gail", quiet=True, **TINY_GAIL | changes)
    np.testing.assert_equal(*(meta_mb.load_policy(run).params for run in (real, scrambled)))
    first, second = (read_progress(run)[-1] for run in (real, scrambled))
    assert first["ImitationReward"] == second["ImitationReward"]
    assert first["AverageReturn"] != second["AverageReturn"]


@pytest.mark.parametrize("policy", [{"squash": True}, {"cell": "gru", "cell_size": 8}])
def test_cloning_alone_comes_near_the_expert_and_keeps_its_noise(policy):
    cloning = {"epochs": 300, "learning_rate": 0.01}
    settings = TINY_GAIL | {"total_steps": 1, "cloning": cloning, "sampling": {"segment": 20}}
    run = meta_mb.train("gail", quiet=True, **settings | {"policy": policy})
    assert meta_mb.evaluate(run)["mean_return"] > -8
    assert meta_mb.load_policy(run).params["log_std"] == -0.5


def test_a_run_that_cloned_resumes_exactly_without_its_file(tmp_path):
    copy = shutil.copy(demos_file(), "copy.npz")
    settings = TINY_GAIL | {"demos": copy, "cloning": {"epochs": 3}, "quiet": True}
    whole = apart(meta_mb.train, "gail", **settings | {"total_steps": 1000})
    part = apart(meta_mb.train, "gail", **settings | {"total_steps": 1})
    (tmp_path / copy).unlink()
    assert_same_run(apart(meta_mb.resume, part, 1000, quiet=True), whole)
    assert any("discriminator" in name for name in flatten(read_snapshot(part).arrays))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda x: x | {"observations": x["observations"][:, :1]}, r"shape \(100, 1\), not"),
        (lambda x: x | {"actions": x["actions"] * np.nan}, "actions must hold finite"),
        (lambda x: {name: column[:0] for name, column in x.items()}, "it has no steps"),
    ],
)
def test_unusable_demonstrations_are_refused_and_leave_no_folder(spoil, cause, tmp_path):
    np.savez("bad.npz", **spoil(expert_steps()))
    with pytest.raises(UserError, match=f"bad.npz.*{cause}"):
        meta_mb.train("gail", out="run", quiet=True, **TINY_GAIL | {"demos": "bad.npz"})
    assert not (tmp_path / "run").exists()


def test_demonstrations_need_no_rewards(tmp_path):
    steps, spec = expert_steps(), meta_mb.Environment("toy_envs:Slider-v0").spec
    del steps["rewards"]
    np.savez(path := tmp_path / "plain.npz", **steps)
    steps, has_rewards = read_steps(path, spec)
    assert (steps["rewards"].tolist(), has_rewards) == ([0] * 100, False)
    with pytest.raises(UserError, match="it has no rewards"):
        read_episodes(path, spec)


@pytest.mark.parametrize(("demos", "cause"), [(None, "needs --demos"), ("no.npz", "no such file")])
def test_missing_demonstrations_are_named(demos, cause):
    with pytest.raises(UserError, match=cause):
        meta_mb.train("gail", "Pendulum-v1", demos=demos)


def test_episodes_of_unequal_length_each_get_a_row():
    steps = {name: x[:5] for name, x in expert_steps().items()}
    steps |= {"rewards": np.arange(1, 6), "terminated": np.arange(5) == 1}
    batch = as_rows(steps | {"truncated": np.arange(5) == 4})
    assert batch.rewards.tolist() == [[[1, 2, 0], [3, 4, 5]]]
    assert batch.valid.sum(axis=-1).tolist() == [[2, 3]]
