"""Tasks simulated by MuJoCo, on the model files that Gymnasium ships."""

import os
from importlib.resources import files
from typing import Any, ClassVar
from xml.etree import ElementTree

import joblib
import mujoco
import numpy as np
from mujoco.batch import Batch

from meta_mb_envs.task import Task

_COPIES_PER_THREAD = 4  # with fewer, waking a thread costs more than it saves


def load_model(name: str, senses_contact: bool = False) -> mujoco.MjModel:
    """Compile one of Gymnasium's model files.

    MuJoCo answers the deprecated `settotalmass` attribute with a warning and a log file in the
    working folder, so the attribute is taken out and the mass is set afterwards.
    """
    root = ElementTree.fromstring((files("gymnasium") / "envs/mujoco/assets" / name).read_text())
    compiler = root.find("compiler")
    total_mass = None if compiler is None else compiler.attrib.pop("settotalmass", None)
    if senses_contact:  # MuJoCo fills in `cfrc_ext` only if a sensor needs it
        sensors = ElementTree.SubElement(root, "sensor")
        ElementTree.SubElement(sensors, "framelinacc", objtype="body", objname="torso")
    model = mujoco.MjModel.from_xml_string(ElementTree.tostring(root, encoding="unicode"))
    if total_mass is not None:
        mujoco.mj_setTotalmass(model, float(total_mass))
        mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


def usable_cores() -> int:
    """The cores that affinity and a container's quota allow, or OMP_NUM_THREADS if that is set."""
    if (cap := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        return max(1, int(cap))
    return joblib.cpu_count()


def threaded_batch(model: mujoco.MjModel, size: int) -> Batch:
    return Batch(model, size, max(1, min(usable_cores(), size // _COPIES_PER_THREAD)))


class MujocoTask(Task):
    """A task on `mujoco.batch`. It observes the positions, less the first few, and the speeds."""

    horizon = 1000
    model_file: ClassVar[str]
    hidden_positions: ClassVar[int] = 0
    position_noise: ClassVar[float]
    speed_noise: ClassVar[float]
    normal_speed_noise: ClassVar[bool] = False
    senses_contact: ClassVar[bool] = False
    timestep: ClassVar[float | None] = None  # in place of the model file's
    camera: ClassVar[tuple[float, float]] = (4.0, 20.0)  # its distance, and degrees above level

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.model = load_model(self.model_file, self.senses_contact)
        self.model.opt.timestep = self.timestep or self.model.opt.timestep
        self.frame_skip = round(self.dt / self.model.opt.timestep)
        self.connect()

    def connect(self) -> None:
        """Build the batch of simulations, and the views of its arrays."""
        self.batch = threaded_batch(self.model, self.size)
        self.qpos, self.qvel = self.batch.bind("qpos"), self.batch.bind("qvel")
        self._controls = self.batch.bind("ctrl")

    def __getstate__(self) -> dict[str, Any]:
        """A batch cannot be pickled, so its simulations' states stand in for it."""
        return super().__getstate__() | {"batch": self.batch.state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.connect()
        self.batch.state[:] = state["batch"]

    def reset(self, rng: np.random.Generator, rows: np.ndarray) -> None:
        self.batch.reset(rows, stage=mujoco.mjtStage.mjSTAGE_NONE)
        self.qpos[rows] += self.position_noise * rng.uniform(-1, 1, (len(rows), self.model.nq))
        shape = (len(rows), self.model.nv)
        noise = rng.standard_normal(shape) if self.normal_speed_noise else rng.uniform(-1, 1, shape)
        self.qvel[rows] = self.speed_noise * noise

    def observe(self, rows: np.ndarray) -> np.ndarray:
        return np.concatenate([self.qpos[rows, self.hidden_positions :], self.qvel[rows]], axis=1)

    def advance(self, actions: np.ndarray, rows: np.ndarray) -> None:
        self._controls[rows] = actions
        self.simulate(rows)

    def simulate(self, rows: np.ndarray) -> None:
        self.batch.step(rows, nstep=self.frame_skip)

    def pose(self) -> mujoco.MjData:
        """The first copy, with its bodies placed, for drawing."""
        data = mujoco.MjData(self.model) if self._renderer is None else self._renderer.data
        data.qpos[:], data.qvel[:] = self.qpos[0], self.qvel[0]
        mujoco.mj_forward(self.model, data)
        return data

    def render(self, mode: str) -> np.ndarray | None:
        data = self.pose()
        if self._renderer is None:
            # Imported here because it loads OpenGL, which training never needs.
            from gymnasium.envs.mujoco.mujoco_rendering import MujocoRenderer

            camera = {
                "type": mujoco.mjtCamera.mjCAMERA_TRACKING,
                "trackbodyid": 1,
                "distance": self.camera[0],
                "elevation": -self.camera[1],
            }
            floors = self.model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE
            floors &= self.model.geom_size[:, 0] > 10  # drawn without an edge to run off
            self.model.geom_size[floors, :2] = 0
            self.model.mat_texrepeat[self.model.geom_matid[floors]] = 1
            self.model.vis.global_.offwidth = self.model.vis.global_.offheight = 480
            self._renderer = MujocoRenderer(self.model, data, camera, width=480, height=480)
        if viewer := self._renderer.viewer:  # Gymnasium frees an offscreen camera from its body
            viewer.cam.lookat[:2] = data.xpos[1, :2]
        return self._renderer.render(mode)

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None
