"""A line drawing of a MuJoCo scene, for machines without OpenGL."""

import mujoco
import numpy as np
from PIL import Image, ImageDraw

_SIZE = 480
_TILT = np.radians(25)
_VIEW = np.array(
    [[1, 0, 0], [0, -np.sin(_TILT), -np.cos(_TILT)], [0, np.cos(_TILT), -np.sin(_TILT)]]
)
"""From the world to (right, down, depth), looking along y and a little downwards."""


def sketch(model: mujoco.MjModel, data: mujoco.MjData) -> np.ndarray:
    """An RGB picture that follows the first body. Shapes are drawn as capsules or balls."""
    moving = np.flatnonzero(model.geom_bodyid > 0)
    extent = min(model.stat.extent, 2.5)
    scale = _SIZE / (1.6 * extent)
    focus = np.array([*data.xpos[1, :2], model.body_pos[1, 2]])
    image = Image.new("RGB", (_SIZE, _SIZE), "white")
    pen = ImageDraw.Draw(image)

    def place(point: np.ndarray) -> tuple[float, float]:
        right, down, _ = scale * _VIEW @ (point - focus) + _SIZE / 2
        return right, down

    spacing = extent / 4
    lines = spacing * (np.round(focus[:2] / spacing) + np.arange(-4, 5)[:, None])
    (left, near), (right, far) = lines[0], lines[-1]
    for x, y in lines:  # a grid on the ground, which shows the motion
        pen.line([place(np.array([x, near, 0])), place(np.array([x, far, 0]))], "lightgrey")
        pen.line([place(np.array([left, y, 0])), place(np.array([right, y, 0]))], "lightgrey")

    for geom in moving[np.argsort(-data.geom_xpos[moving] @ _VIEW[2])]:
        is_long = model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_CAPSULE
        half = is_long * model.geom_size[geom, 1] * data.geom_xmat[geom].reshape(3, 3)[:, 2]
        ends = [place(data.geom_xpos[geom] + side * half) for side in (-1, 1)]
        radius = max(1.0, scale * model.geom_size[geom, 0])
        colour = tuple(int(220 * channel) for channel in model.geom_rgba[geom, :3])
        pen.line(ends, colour, round(2 * radius))
        for x, y in ends:
            pen.ellipse([x - radius, y - radius, x + radius, y + radius], colour)
    return np.asarray(image)
