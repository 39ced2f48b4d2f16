"""Getting pictures of an environment, with or without a display."""

import functools
import os
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np

from meta_mb.core import UserError
from meta_mb.environments.sketch import sketch

_PROBE = """
import mujoco
model = mujoco.MjModel.from_xml_string("<mujoco/>")
context = mujoco.GLContext(8, 8)
context.make_current()
mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
"""


@functools.cache
def _works(backend: str) -> bool:
    """Try an OpenGL backend in another process: a bad one may crash, and only one can load."""
    variables = {**os.environ, "MUJOCO_GL": backend}
    try:
        command = [sys.executable, "-c", _PROBE]
        return not subprocess.run(
            command, env=variables, capture_output=True, timeout=30
        ).returncode
    except subprocess.TimeoutExpired:
        return False


def has_display() -> bool:
    """Whether a window can be opened."""
    if sys.platform != "linux":
        return True
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")) and _works("glfw")


def frame_source(env: gym.Env[Any, Any]) -> Callable[[], np.ndarray]:
    """A function that draws the environment, which was built in render mode `rgb_array`."""
    if "rgb_array" not in env.metadata.get("render_modes", ()):
        raise UserError("the environment cannot be filmed: it has no render mode rgb_array")
    render: Any = env.render
    core: Any = getattr(env.unwrapped, "simulator", env.unwrapped)
    if not isinstance(getattr(core, "model", None), mujoco.MjModel):
        return render
    chosen = os.environ.get("MUJOCO_GL")
    for backend in [chosen] if chosen else ["egl", "osmesa", "glfw"]:
        if _works(backend):
            os.environ["MUJOCO_GL"] = backend
            return render
    print(
        "OpenGL does not work here, so the video is a sketch. For a rendered one, install "
        "EGL or OSMesa (Debian: apt install libosmesa6).",
        file=sys.stderr,
    )
    return lambda: sketch(core.model, core.pose() if hasattr(core, "pose") else core.data)
