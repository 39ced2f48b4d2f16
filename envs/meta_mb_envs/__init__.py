"""Batched benchmark tasks. Importing this package registers them as `MetaMB/<name>-v0`."""

import gymnasium as gym

from meta_mb_envs import classic, locomotion, points, robots
from meta_mb_envs.adapters import FamilyEnv, TaskEnv, TaskVectorEnv
from meta_mb_envs.family import Family
from meta_mb_envs.physics import usable_cores
from meta_mb_envs.randomization import RandomPhysics
from meta_mb_envs.stock import STOCK_IDS, stock_reward
from meta_mb_envs.task import Step, Task


def _register(task: type[Task]) -> str:
    env_id = f"MetaMB/{task.__name__}-v0"
    gym.register(
        env_id,
        entry_point=f"meta_mb_envs:{'FamilyEnv' if issubclass(task, Family) else 'TaskEnv'}",
        vector_entry_point="meta_mb_envs:TaskVectorEnv",
        max_episode_steps=task.horizon,
        kwargs={"task": f"{task.__module__}:{task.__name__}"},
    )
    return env_id


ENV_IDS = tuple(
    _register(task)
    for task in (
        classic.Pendulum,
        robots.InvertedPendulum,
        classic.Acrobot,
        classic.CartPole,
        classic.MountainCar,
        robots.Reacher,
        robots.Swimmer,
        robots.HalfCheetah,
        robots.Hopper,
        robots.Walker2d,
        robots.Ant,
        robots.SlimHumanoid,
    )
)
_OTHERS = {
    "MetaMB/CartPoleNoVelocity-v0": ("stock:cartpole_without_velocities", 500),
    "MetaMB/BabyAI-v0": ("babyai:BabyAI", 576),
    "MetaMB/PixelPoint-v0": ("pixels:PixelPoint", 25),
    "MetaMB/WaterBath-v0": ("plants:WaterBath", 50),
    "MetaMB/GasHeader-v0": ("plants:GasHeader", 40),
    "MetaMB/DosingTank-v0": ("plants:DosingTank", 60),
}
for _id, (_entry_point, _limit) in _OTHERS.items():
    gym.register(_id, f"meta_mb_envs.{_entry_point}", max_episode_steps=_limit)
OTHER_IDS = tuple(_OTHERS)
FAMILY_IDS = tuple(
    _register(family)
    for family in (
        points.Point2D,
        points.PointCorner,
        locomotion.HalfCheetahRandDirec,
        locomotion.HalfCheetahRandVel,
        locomotion.AntRandDirec,
        locomotion.AntRandDirec2D,
        locomotion.AntRandGoal,
        locomotion.Walker2dRandDirec,
        locomotion.Walker2dRandVel,
        locomotion.HumanoidRandDirec,
        locomotion.HopperRandParams,
        locomotion.Walker2dRandParams,
    )
)
