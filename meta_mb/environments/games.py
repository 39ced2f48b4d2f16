"""Atari and MinAtar: registering their ids, and Atari's standard preprocessing."""

from typing import Any

import gymnasium as gym

from meta_mb.core import UserError
from meta_mb.core.imports import import_extra

ATARI, MINATAR = "ALE/", "MinAtar/"
_DECISIONS, _FRAMES = 27_000, 4  # half an hour of play


def register(env_id: str) -> None:
    """Make the id known, if it is one of theirs."""
    if env_id.startswith(ATARI):
        ale = import_extra("ale_py", "atari")
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)
    elif env_id.startswith(MINATAR) and not any(x.startswith(MINATAR) for x in gym.registry):
        import_extra("minatar.gym", "minatar").register_envs()


def atari_arguments(preprocessing: str) -> dict[str, Any]:
    """The wrapper skips the frames. Atari 100k has no sticky actions."""
    sticky = {"repeat_action_probability": 0.0} if preprocessing == "atari100k" else {}
    return {"frameskip": 1} | sticky


def preprocessed(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    """No-ops at the start, four frames to a step, and the last four steps as 84 × 84 grey."""
    if not hasattr(env.unwrapped, "ale"):
        env.close()
        raise UserError("Atari's preprocessing is for the games ALE/NAME-v5; choose another preset")
    import_extra("cv2", "atari")
    stacked = gym.wrappers.FrameStackObservation(gym.wrappers.AtariPreprocessing(env), _FRAMES)
    return gym.wrappers.TimeLimit(stacked, _DECISIONS)
