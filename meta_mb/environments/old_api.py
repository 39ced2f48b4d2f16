"""Recognising environments that were written for the old Gym, to name the cure."""

import re
import traceback
from typing import Any

import gymnasium as gym

from meta_mb.core import UserError
from meta_mb.core.errors import describe

CURE = (
    "If it was written for the old Gym, derive it from gymnasium.Env, let reset(seed=None, "
    "options=None) return (obs, info), and let step() return (obs, reward, terminated, truncated, "
    "info); or wrap it as shimmy.GymV21CompatibilityV0(env=...), or GymV26 for Gym 0.26."
)
_PASSING_ON = re.compile(r"env\.(reset|step)\(|super\(\)\.(reset|step)\(")
_TOO_FEW = re.compile(r"expected 5, got 4|unpack \(expected 2|cannot unpack non-iterable")
_NO_SEED = re.compile(r"reset\(\) got an unexpected keyword argument '(seed|options)'")


def refuse_old_api(error: Exception) -> None:
    """Raise a `UserError` if this is how a call, or a wrapper around it, fails on the old form."""
    frames = traceback.extract_tb(error.__traceback__)
    is_unpacking = any(_PASSING_ON.search(x.line or "") for x in frames[-1:])
    if _NO_SEED.search(str(error)) or (is_unpacking and _TOO_FEW.search(str(error))):
        cause = describe(error)
        raise UserError(f"the environment is not in Gymnasium's form ({cause}). {CURE}") from error


class NamingOldAPI(gym.Wrapper[Any, Any, Any, Any]):
    """Turns those failures into that error."""

    def reset(self, **options: Any) -> Any:
        return self._call(self.env.reset, **options)

    def step(self, action: Any) -> Any:
        return self._call(self.env.step, action)

    def _call(self, method: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return method(*arguments, **options)
        except (TypeError, ValueError) as error:
            refuse_old_api(error)
            raise
