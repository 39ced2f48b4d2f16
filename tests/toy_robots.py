"""Mock hardware. Each copy writes what happens to it into `events.log` in the working folder."""

import fcntl
import os
import signal
import sys
import time
from pathlib import Path

import gymnasium as gym

from toy_envs import Slider


def events(kind=None):
    """The logged (kind, process id, detail), or those of one kind."""
    path = Path("events.log")
    rows = [line.split() for line in path.read_text().splitlines()] if path.exists() else []
    return [(k, int(pid), detail) for k, pid, detail in rows if kind in (None, k)]


class Logged(Slider):
    """Does something bad, `times` times in all, in a copy's step number `at`."""

    dt, joints = 0.05, (0.0, 0.0)

    def __init__(self, trouble=None, at=30, times=1, parking=0):
        super().__init__()
        self.trouble, self.at, self.times, self.gain = trouble, at, times, 1
        self.parking = parking
        self.log("open")

    def log(self, kind, detail="-"):
        with Path("events.log").open("a") as file:
            file.write(f"{kind} {os.getpid()} {detail}\n")  # in one piece, as a signal may come

    def reward(self, obs, action, next_obs, xp):
        return -self.gain * xp.abs(next_obs[..., 0])

    def step(self, action):
        if self.trouble and self.steps == self.at and len(events("trouble")) < self.times:
            self.log("trouble")
            if self.trouble == "error":
                raise ConnectionError("the cable is out")
            if self.trouble == "bug":
                self.joints[7]
            if self.trouble == "nan":
                return self.obs, float("nan"), False, False, {}
            if self.trouble == "hang":
                time.sleep(60)
            if self.trouble in ("SIGABRT", "SIGKILL", "SIGSTOP"):
                os.kill(os.getpid(), getattr(signal, self.trouble))
        result = super().step(action)
        self.log("step", time.monotonic())
        return result

    def close(self):
        time.sleep(self.parking)
        self.log("close", "tensorflow" in sys.modules)


class Robot(Logged):
    """Ignores seeds, resets slowly, holds a device that cannot be pickled, and opens only once."""

    def __init__(self, **trouble):
        self.device = Path("device").open("w")  # noqa: SIM115
        fcntl.flock(self.device, fcntl.LOCK_EX | fcntl.LOCK_NB)
        super().__init__(**trouble)

    def reset(self, *, seed=None, options=None):
        time.sleep(0.02)
        self.log("reset")
        return super().reset()

    def reward(self, obs, action, next_obs, xp):
        return super().reward(obs, action, next_obs, xp)

    def close(self):
        super().close()
        self.device.close()


gym.register("Logged-v0", Logged, max_episode_steps=20)
gym.register("Robot-v0", Robot, max_episode_steps=20)
