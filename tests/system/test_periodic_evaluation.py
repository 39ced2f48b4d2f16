"""`EvalReturn`, and the videos that go with it."""

import imageio.v2 as imageio
import numpy as np
import pytest

import meta_mb
from support import TINY_GRADIENT, repeatable_rows
from toy_envs import Slider

QUICK = {"quiet": True, "total_steps": 1280, "final_episodes": 0, "horizon": 20}
QUICK["preset"] = "default"  # 4 iterations


def test_evaluation_is_periodic_raw_and_apart_from_training():
    built = []

    class Logged(Slider):
        def __init__(self):
            super().__init__()
            self.seeds, self.total = [], 0
            built.append(self)

        def reset(self, *, seed=None, options=None):
            self.seeds.append(seed)
            return super().reset(seed=seed)

        def step(self, action):
            result = super().step(action)
            self.total += result[1]
            return result

    settings = TINY_GRADIENT | {
        "quiet": True,
        "horizon": 20,
        "total_steps": 1500,
        "final_episodes": 0,
    }
    rows = repeatable_rows(meta_mb.train("a2c", **settings | {"env": Logged}))
    scores = [row["EvalReturn"] for row in rows if row.get("EvalReturn") is not None]
    assert [row["n_timesteps"] for row in rows if row.get("EvalReturn")] == [368, 736, 1472]
    training, scoring = built[:8], built[8:]
    assert sum(env.steps for env in training) == rows[-1]["n_timesteps"]
    assert sum(env.total for env in scoring) / 5 == pytest.approx(sum(scores))
    seeds = [seed for env in built for seed in env.seeds]
    assert len(set(seeds)) == len(seeds)


def test_evaluating_changes_nothing_in_training():
    runs = [
        meta_mb.train("ars", "Slider-v0", evaluation={"every": 1, "episodes": n}, **QUICK)
        for n in (0, 3)
    ]
    np.testing.assert_equal(*(meta_mb.load_policy(run).params for run in runs))


def test_each_evaluation_can_be_filmed():
    run = meta_mb.train("ars", "Slider-v0", evaluation={"every": 1000, "video": True}, **QUICK)
    videos = sorted((run / "videos").iterdir())
    assert [path.name for path in videos] == ["step_000000320.mp4", "step_000001280.mp4"]
    assert len(imageio.mimread(videos[0])) == 20


def test_a_renderer_that_crashes_costs_no_training():
    class Crashing(Slider):
        def render(self):
            import os

            os._exit(11)

    with pytest.warns(UserWarning, match="no video was made.*exit code 11"):
        run = meta_mb.train("ars", Crashing, evaluation={"video": True}, **QUICK)
    assert repeatable_rows(run)[-1]["n_timesteps"] == 1280
