"""What a run says while it has no row to show, and when its plans diverge."""

import time
from pathlib import Path

import pytest

import meta_mb
from meta_mb.runs import heartbeat
from meta_mb.runs.folder import RunFolder
from meta_mb.runs.logger import TabularLogger
from meta_mb.stages.evaluate import EvaluateStage
from toy_envs import Slider


def train(quiet):
    settings = {"horizon": 5, "total_steps": 1, "final_episodes": 0}
    meta_mb.train("ars", Slider, out="run", quiet=quiet, **settings)


@pytest.mark.parametrize("quiet", [False, True])
def test_a_slow_stage_is_named_before_the_first_row(quiet, monkeypatch, capsys):
    def slow(*arguments, step=EvaluateStage.step):
        deadline = time.monotonic() + 20
        while "s: evaluate" not in Path("run/log.txt").read_text():
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return step(*arguments)

    monkeypatch.setattr(EvaluateStage, "step", slow)
    monkeypatch.setattr(heartbeat, "_FIRST_SILENCE", 0.05)
    monkeypatch.setattr(heartbeat, "_GAP", 0.05)
    train(quiet)
    out = capsys.readouterr().out
    assert out == "" if quiet else "s: evaluate" in out


def test_divergence_is_reported_once():
    train(quiet=True)
    with TabularLogger(RunFolder.open(Path("run")), quiet=True) as logger:
        for step, share in enumerate([0.5, 0.95, 1.0]):
            logger.log({"Itr": step, "n_timesteps": step, "Time": step, "DivergedShare": share})
    log = Path("run/log.txt").read_text()
    assert log.count("imagined diverged") == log.count("95% of what was imagined") == 1
