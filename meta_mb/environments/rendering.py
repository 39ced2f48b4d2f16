"""Getting pictures of an environment, with or without a display."""

import functools
import os
import subprocess
import sys
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np

from meta_mb.core import UserError
from meta_mb.environments import control_suite
from meta_mb.environments.factory import EnvFactory, make_env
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
    return sys.platform != "linux" or (_names_a_display() and _works("glfw"))


def _names_a_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def make_shown(source: str | EnvFactory, kwargs: Mapping[str, Any], mode: str) -> gym.Env[Any, Any]:
    """Build an environment in a render mode."""
    need = f"to be shown, an environment must take render_mode={mode!r} and list it in its metadata"
    if mode != "human" and not _names_a_display():
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # or pygame complains of that
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*render_mode")
            env = make_env(source, {**kwargs, "render_mode": mode})
    except UserError as error:
        if isinstance(error.__cause__, TypeError):
            raise UserError(f"{need} ({error})") from error
        raise
    if mode not in env.metadata.get("render_modes", ()):
        env.close()
        raise UserError(need)
    return env


def frame_rate(env: gym.Env[Any, Any]) -> float:
    """Steps a second. For DeepMind Control, Shimmy's `render_fps` is a step's milliseconds."""
    if (suite := control_suite.inner_env(env)) is not None:
        return 1 / suite.control_timestep()
    return env.metadata.get("render_fps") or 30


def frame_source(env: gym.Env[Any, Any]) -> Callable[[], np.ndarray]:
    """A function that draws the environment, which was built in render mode `rgb_array`."""
    render: Any = env.render
    core: Any = getattr(env.unwrapped, "simulator", env.unwrapped)
    if (suite := control_suite.inner_env(env)) is not None:
        if suite.physics.model.ncam and hasattr(core, "render_kwargs"):
            core.render_kwargs = {"camera_id": 0} | core.render_kwargs  # which follows the body
    elif not isinstance(getattr(core, "model", None), mujoco.MjModel):
        return render
    chosen = os.environ.get("MUJOCO_GL")
    for backend in [chosen] if chosen else ["egl", "osmesa", "glfw"]:
        if _works(backend):
            os.environ["MUJOCO_GL"] = backend
            if suite is not None:
                control_suite.choose_backend()
            return render
    print(
        "OpenGL does not work here, so the video is a sketch. For a rendered one, install "
        "EGL or OSMesa (Debian: apt install libosmesa6).",
        file=sys.stderr,
    )
    if suite is not None:
        return lambda: sketch(suite.physics.model.ptr, suite.physics.data.ptr)
    return lambda: sketch(core.model, core.pose() if hasattr(core, "pose") else core.data)
