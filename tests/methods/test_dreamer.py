"""Runs of Dreamer that the contract does not cover."""

import pytest

import meta_mb
from meta_mb.methods.dreamer.algo import Dreamer
from meta_mb.methods.dreamer.config import DreamerAlgoSettings
from meta_mb.methods.dreamer.policy import DreamerPolicy
from meta_mb.runs import read_progress
from support import TINY_DREAMER, make_spec


def test_a_run_says_when_its_bins_clip_rewards_or_values():
    brief = {"total_steps": 1, "horizon": 5, "sampling": {"rounds": 1}, "quiet": True}
    with pytest.warns(UserWarning, match="rewards beyond ±1 are clipped"):
        meta_mb.train("dreamer", "Pendulum-v1", algo={"reward_scaling": False}, **brief)
    with pytest.warns(UserWarning, match="values may be clipped at ±300"):
        Dreamer(DreamerPolicy(make_spec(1, 1)), DreamerAlgoSettings(discount=0.999))


def test_dreamer_learns_to_draw_images_in_bfloat16_and_shows_them(tmp_path):
    algo = TINY_DREAMER["algo"] | {"bfloat16": True, "actor_gradient": "reinforce"}
    replay = {"warm_up": 100, "minibatch_size": 2, "capacity": 300}
    changes = {"env": "MetaMB/PixelPoint-v0", "total_steps": 390, "algo": algo, "replay": replay}
    run = meta_mb.train("dreamer", quiet=True, **TINY_DREAMER | changes)
    assert meta_mb.load_policy(run).record.preset == "images"
    first, *_, last = (row["ReconstructionLoss"] for row in read_progress(run))
    assert last < first / 4
    assert len(meta_mb.diagnose(run, "frames.png", steps=12)["error"]) == 12
    assert (tmp_path / "frames.png").stat().st_size > 5000


def test_dreamers_model_foresees_a_slider(trained):
    result = meta_mb.diagnose(trained("dreamer"), steps=5, stochastic=True)
    assert result["error"][-1] < result["no_change"][-1]


@pytest.mark.parametrize(
    ("name", "repeats"), [("dm_control/cartpole-swingup-v0", 4), ("Pendulum-v1", 1)]
)
def test_a_control_suite_task_gets_its_preset(name, repeats):
    brief = {"total_steps": 1, "sampling": {"rounds": 1}, "horizon": 8}
    run = meta_mb.train("dreamer", name, quiet=True, **brief)
    assert meta_mb.load_policy(run).policy.settings.action_repeat == repeats
    with meta_mb.Environment(name) as env:
        assert meta_mb.DreamerTrainer(env).settings.policy.action_repeat == repeats
