"""Small process plants in raw units, each with a lag of another kind and a set point to hold."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box

Outcome = tuple[np.ndarray, float, bool, bool, dict[str, Any]]


class WaterBath(gym.Env[np.ndarray, np.ndarray]):
    """Heat a bath through an element that lags, and whose temperature is measured.

    Observed, in kelvin: the element, the bath, the set point and the room. The action is the
    power, in watts. The reward is minus the error, in kelvin.
    """

    SECONDS = 30.0  # of a step
    ELEMENT, BATH = 4000.0, 9000.0  # heat capacities, J/K
    TRANSFER, LOSS = 40.0, 22.0  # W/K

    def __init__(self) -> None:
        self.observation_space = Box(250, 600, (4,), np.float64)
        self.action_space = Box(0, 3000, (1,), np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.room = self.np_random.uniform(288, 298)
        self.element = self.bath = self.np_random.uniform(305, 345)
        self.set_point = self.np_random.uniform(310, 360)
        return self._sensors(), {}

    def step(self, action: np.ndarray) -> Outcome:
        power = min(max(float(action[0]), 0), 3000)
        transfer = self.TRANSFER * (self.element - self.bath)
        self.element += self.SECONDS * (power - transfer) / self.ELEMENT
        self.bath += self.SECONDS * (transfer - self.LOSS * (self.bath - self.room)) / self.BATH
        return self._sensors(), -abs(self.bath - self.set_point), False, False, {}

    def _sensors(self) -> np.ndarray:
        return np.array([self.element, self.bath, self.set_point, self.room])


class GasHeader(gym.Env[np.ndarray, np.ndarray]):
    """Hold the pressure in a header, whose supply arrives three steps after the valve has moved.

    Observed: the absolute pressure and its set point, in pascals, and how far the consumers are
    open, as a fraction. The action is the valve's opening, in percent. The reward is minus the
    cost, in euros, of the gas and of the error.
    """

    DEAD_TIME = 3  # steps
    ATMOSPHERE = 101_325.0  # Pa
    SUPPLY, DRAW = 0.5, 0.004  # kg a step: through the open valve; for each √Pa of gauge pressure
    STIFFNESS = 3000.0  # Pa/kg
    GAS_PRICE, PENALTY = 20.0, 0.25  # €/kg, €/Pa

    def __init__(self) -> None:
        self.observation_space = Box(0, np.array([2e5, 2e5, 1]), dtype=np.float64)
        self.action_space = Box(0, 100, (1,), np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.gauge, self.wanted = self.np_random.uniform(2000, 9000, 2).tolist()
        self.demand = self.np_random.uniform(0.7, 1)
        self.pipe = [self._draw()] * self.DEAD_TIME
        return self._sensors(), {}

    def step(self, action: np.ndarray) -> Outcome:
        supply = self.SUPPLY * min(max(float(action[0]), 0), 100) / 100
        self.pipe.append(supply)
        self.gauge = max(self.gauge + self.STIFFNESS * (self.pipe.pop(0) - self._draw()), 0)
        cost = self.GAS_PRICE * supply + self.PENALTY * abs(self.gauge - self.wanted)
        return self._sensors(), -cost, False, False, {}

    def _draw(self) -> float:
        return self.DRAW * self.demand * math.sqrt(self.gauge)

    def _sensors(self) -> np.ndarray:
        return np.array([self.ATMOSPHERE + self.gauge, self.ATMOSPHERE + self.wanted, self.demand])


class DosingTank(gym.Env[np.ndarray, np.ndarray]):
    """Hold the concentration in a stirred tank. The dose passes a chamber that is not measured.

    Observed, in mol/L: the concentration, with noise, and its set point. The actions are the flows
    of stock solution, in mL a step, and of flushing water, in L a step. The stock's strength varies
    by ±10% between episodes, unseen. The reward is minus the error, in mol/L, and the water's cost.
    """

    VOLUME, THROUGHPUT = 200.0, 16.0  # L, L a step
    STOCK = 2e-3  # mol/mL
    RELEASE = 0.3  # the fraction of the chamber's content that enters the tank in a step
    NOISE = 5e-6  # mol/L
    WATER_COST = 1e-6  # for each litre

    def __init__(self) -> None:
        self.observation_space = Box(0, 0.01, (2,), np.float64)
        self.action_space = Box(0, np.array([30, 20], np.float32))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.concentration, self.set_point = self.np_random.uniform(4e-4, 2e-3, 2).tolist()
        self.stock = self.STOCK * self.np_random.uniform(0.9, 1.1)
        self.chamber = self.THROUGHPUT * self.concentration / self.RELEASE  # mol
        return self._sensors(), {}

    def step(self, action: np.ndarray) -> Outcome:
        dose, water = min(max(float(action[0]), 0), 30), min(max(float(action[1]), 0), 20)
        released = self.RELEASE * self.chamber
        self.chamber += self.stock * dose - released
        washed_out = (self.THROUGHPUT + water) * self.concentration
        self.concentration += (released - washed_out) / self.VOLUME
        cost = abs(self.concentration - self.set_point) + self.WATER_COST * water
        return self._sensors(), -cost, False, False, {}

    def _sensors(self) -> np.ndarray:
        measured = self.concentration + self.NOISE * self.np_random.standard_normal()
        return np.array([max(measured, 0), self.set_point])
