"""Atari and MinAtar: registering their ids, and Atari's standard preprocessing."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from meta_mb.core import UserError
from meta_mb.core.imports import import_extra

ATARI, MINATAR = "ALE/", "MinAtar/"
_DECISIONS, _FRAMES = 27_000, 4  # half an hour of play
_ONLY_FOR_GAMES = "Atari's preprocessing is for the games ALE/NAME-v5; choose another preset"


def register(env_id: str) -> None:
    """Make the id known, if it is one of theirs."""
    if env_id.startswith(ATARI):
        ale = import_extra("ale_py", "atari")
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)
    elif env_id.startswith(MINATAR) and not any(x.startswith(MINATAR) for x in gym.registry):
        import_extra("minatar.gym", "minatar").register_envs()


def is_atari(source: object) -> bool:
    return isinstance(source, str) and source.rpartition(":")[2].startswith(ATARI)


def atari_arguments(source: object, preprocessing: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The wrapper skips the frames. Atari 100k has no sticky actions."""
    if isinstance(source, str) and not is_atari(source):
        raise UserError(_ONLY_FOR_GAMES)
    if given.get("frameskip", 1) != 1:
        raise UserError("the preprocessing skips frames itself; give --preprocessing none for that")
    sticky = {"repeat_action_probability": 0.0} if preprocessing == "atari100k" else {}
    return {"frameskip": 1, **sticky, **given}


def preprocessed(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    """No-ops at the start, four frames to a step, and the last four steps as 84 × 84 grey."""
    if not hasattr(env.unwrapped, "ale"):
        env.close()
        raise UserError(_ONLY_FOR_GAMES)
    import_extra("cv2", "atari")
    stacked = gym.wrappers.FrameStackObservation(gym.wrappers.AtariPreprocessing(env), _FRAMES)
    return gym.wrappers.TimeLimit(stacked, _DECISIONS)
