"""Videos of DeepMind Control, which has chosen its OpenGL backend before anyone asks for one."""

import os
import subprocess
import sys

import imageio.v2 as imageio
import numpy as np
import pytest
from PIL import Image, ImageSequence

from meta_mb.environments import rendering
from meta_mb.evaluation.screens import film

FILM = """
from pathlib import Path
from meta_mb.environments.rendering import frame_rate, frame_source, make_shown
from meta_mb.evaluation.screens import film

with make_shown("dm_control/cartpole-swingup-v0", {}, "rgb_array") as env:
    env.reset(seed=0)
    with film(frame_source(env), Path("cart.mp4"), frame_rate(env)) as screen:
        for _ in range(20):
            env.step([1.0])
            screen("")
"""


def test_it_is_filmed_without_a_display_and_at_its_own_speed():
    unset = ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL", "PYOPENGL_PLATFORM")
    variables = {name: x for name, x in os.environ.items() if name not in unset}
    subprocess.run([sys.executable, "-c", FILM], env=variables, check=True)
    with imageio.get_reader("cart.mp4") as video:
        assert video.get_meta_data()["duration"] == pytest.approx(20 * 0.01)
        assert video.get_data(0).std() > 5


def test_without_opengl_it_is_sketched(monkeypatch):
    monkeypatch.setattr(rendering, "_works", lambda backend: False)
    with rendering.make_shown("dm_control/walker-walk-v0", {}, "rgb_array") as env:
        env.reset(seed=0)
        assert rendering.frame_source(env)().std() > 5
        assert rendering.frame_rate(env) == pytest.approx(40)


@pytest.mark.parametrize("rate", [10, 40, 100, 125])
def test_a_gif_lasts_as_long_as_its_steps(rate, rng, tmp_path):
    path = tmp_path / "noise.gif"
    with film(lambda: rng.integers(256, size=(4, 4, 3), dtype=np.uint8), path, rate) as screen:
        for _ in range(rate):
            screen("")
    with Image.open(path) as gif:
        lasts = sum(frame.info["duration"] for frame in ImageSequence.Iterator(gif))
    assert lasts == pytest.approx(1000, abs=30)
