"""Whole runs of `curriculum`: advancing, the student, and scoring both."""

import json

import numpy as np
import pytest

import meta_mb
import toy_lessons
from meta_mb import UserError
from meta_mb.cli import main
from meta_mb.runs import read_progress
from support import TINY_CURRICULUM, assert_same_run
from toy_lessons import Corridor


@pytest.fixture
def run(trained):
    return trained("curriculum")


def train(total_steps, **changes):
    merged = {
        k: TINY_CURRICULUM.get(k, {}) | x if isinstance(x, dict) else x for k, x in changes.items()
    }
    settings = TINY_CURRICULUM | merged | {"total_steps": total_steps}
    return meta_mb.train("curriculum", quiet=True, **settings)


def test_each_advance_is_tested_logged_and_saved(run):
    rows = read_progress(run)
    passed = np.array([row["LevelsPassed"] for row in rows])
    advances = np.flatnonzero(np.diff(passed, prepend=0))
    assert [rows[i]["Level"] for i in advances] == [1, 2, 3]
    assert [rows[i + 1]["LevelIterations"] for i in advances[:2]] == [1, 1]
    for number, i in enumerate(advances, start=1):
        tests = ("Advised", "Unadvised", "Student", "AdvisedStudent")
        assert all(0 <= rows[i][f"{name}Success"] <= 1 for name in tests)
        # The student's exam decided the advance, so its ten episodes are real steps.
        assert rows[i]["n_timesteps"] - rows[i - 1]["n_timesteps"] == 16 * 7 + 10 * number
        saved = meta_mb.evaluate(run / f"snapshots/level_{number}.npz", level=str(number))
        assert saved["mean_return"] > 0.9
    phases = ("Sample", "Update", "Distil", "Test")
    assert all(rows[0][x + y] > 0 for x in phases for y in ("Time", "MemoryMB"))
    assert rows[-1]["PredictorLoss"] < rows[1]["PredictorLoss"]  # the first batch sees only zeros


def test_evaluation_gives_the_share_of_episodes_that_succeeded(run):
    policy = meta_mb.load_policy(run)
    policy.params = {name: 0 * x + (name == "obs_scale") for name, x in policy.params.items()}
    result = meta_mb.evaluate(policy, 130, level="1", stochastic=True)
    assert 0.2 < result["success_rate"] < 0.8
    assert result["success_rate"] == np.mean(np.array(result["returns"]) > 0)


def test_the_student_succeeds_with_no_teacher_at_hand(run, capsys):
    assert main(["eval", str(run), "--student", "--level", "2", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["mean_return"] == 1
    student = meta_mb.load_policy(meta_mb.load_policy(run).student().save("student.npz"))
    env = meta_mb.Advised.for_policy(student, Corridor())
    assert env.teacher is None
    assert student.student() is student
    for seed in range(4):
        obs, state = env.reset(seed=seed)[0], None
        for _ in range(3):
            action, state = student.predict(obs, state, deterministic=True)
            obs, reward, *_ = env.step(action)
        assert reward == 1
    with pytest.raises(UserError, match=r"wrap the environment in meta_mb\.Advised"):
        student.predict(obs["observation"])


def test_no_level_is_passed_while_the_student_fails():
    rows = read_progress(train(3500, distillation={"replays": 0}, curriculum={"levels": "3"}))
    assert rows[-1]["Success"] > 0.9
    assert rows[-1]["LevelsPassed"] == 0


def test_a_teacher_that_fails_within_episodes_is_counted_and_videos_are_made():
    changes = {"advice": {"teacher": "toy_lessons:Quitter"}, "distillation": {"target": "policy"}}
    with pytest.warns(UserWarning, match="the teacher failed"):
        run = train(1500, curriculum={"levels": "2", "videos": True}, **changes)
    assert read_progress(run)[-1]["Info-teacher_failed"] == pytest.approx(0.25, abs=0.1)
    videos = sorted(path.name for path in run.glob("videos/*"))
    assert videos == ["level_1_advised.mp4", "level_1_student.mp4"]


def test_a_teacher_that_never_works_on_a_level_stops_the_run_there(monkeypatch):
    advice = {"teacher": "toy_lessons:Babbler", "kind": "subgoal"}
    lenient = {"levels": ("1", "2"), "success": 0, "agreement": 0, "student_success": None}
    refusal = pytest.raises(UserError, match="failed at once in every episode of the level 2")
    with pytest.warns(UserWarning, match="its advice is no action"), refusal:
        train(1000, advice=advice, curriculum=lenient, env_kwargs={"level": "1"}, out="run")
    policy = meta_mb.load_policy("run")
    assert isinstance(meta_mb.Advised.for_policy(policy, Corridor()).teacher, toy_lessons.Babbler)
    monkeypatch.delattr(toy_lessons, "Babbler")
    student = policy.student()
    student.predict(meta_mb.Advised.for_policy(student, Corridor()).reset()[0])
    # It is scored without the teacher's code, on the last level and not the argument's.
    monkeypatch.setattr(Corridor, "step", lambda env, _: (np.zeros(2), env.length, True, False, {}))
    assert meta_mb.evaluate(student, 1)["mean_return"] == 2
    assert meta_mb.evaluate(student, 1, env_kwargs={"level": "3"})["mean_return"] == 3


def test_continuous_actions_are_taught_and_a_worker_repeats_the_inline_run():
    changes = {"env": "toy_envs:Slider-v0", "advice": {"teacher": "toy_lessons:Pusher"}}
    changes |= {"sampling": {"segment": 20}, "distillation": {"minibatch_size": 160}}
    changes["algo"] = {"learning_rate": 0.003, "minibatch_size": 160}
    inline = train(12_000, **changes)
    assert meta_mb.evaluate(inline, student=True)["mean_return"] > -8
    assert_same_run(
        train(12_000, executor="processes", workers={"lockstep": True}, **changes), inline
    )


def test_other_methods_have_no_student(finished_run):
    with pytest.raises(UserError, match="for a run on levels, not for metrpo"):
        meta_mb.evaluate(finished_run, student=True)
