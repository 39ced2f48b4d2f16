"""The toy environments in other units. A power of two changes no rounding."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box

from toy_envs import Doors, Slider, Targets
from toy_lessons import Corridor, expert_steps

LARGE, SMALL = 2.0**13, 2.0**-13


class OtherUnits:
    observation_unit = reward_unit = 1

    def __init__(self, **options):
        super().__init__(**options)
        self.observation_space = Box(-np.inf, np.inf, self.observation_space.shape, np.float32)

    def reset(self, **options):
        obs, info = super().reset(**options)
        return obs * self.observation_unit, info

    def step(self, action):
        obs, reward, *rest = super().step(action)
        return obs * self.observation_unit, reward * self.reward_unit, *rest


class OtherSlider(OtherUnits, Slider):
    """Its reward function still holds, so it needs no other compiled program."""

    observation_unit, reward_unit = np.float32([LARGE, SMALL]), LARGE


class OtherDoors(OtherUnits, Doors):
    observation_unit, reward_unit = LARGE, SMALL


class OtherTargets(OtherUnits, Targets):
    observation_unit, reward_unit = np.float32(LARGE), SMALL


class OtherCorridor(OtherUnits, Corridor):
    """Its rewards stay, since `advice.disagreement_cost` is in their units.

    So does the place: on the first level it is constant, and so has no scale for the second.
    """

    observation_unit = np.float32([SMALL, 1])


for kind in (OtherSlider, OtherDoors, OtherTargets, OtherCorridor):
    limit = gym.spec(f"{kind.__name__.removeprefix('Other')}-v0").max_episode_steps
    gym.register(f"{kind.__name__}-v0", kind, max_episode_steps=limit)


def in_other_units(settings):
    """The changes that put a run with these settings into other units."""
    changes = {"env": f"toy_units:Other{settings['env'].partition(':')[2]}"}
    if "demos" in settings:
        steps, unit = expert_steps(), OtherSlider.observation_unit
        np.savez("demos.npz", **{k: x * unit if "observ" in k else x for k, x in steps.items()})
        changes["demos"] = "demos.npz"
    if "data" in settings:
        units = dict.fromkeys(("observations", "next_observations"), OtherSlider.observation_unit)
        units["rewards"] = LARGE
        np.savez(
            "data.npz", **{k: x * units.get(k, 1) for k, x in np.load(settings["data"]).items()}
        )
        changes["data"] = "data.npz"
    return changes
