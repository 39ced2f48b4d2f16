"""Telling the environments that are surely simulators from those that may be hardware."""

import gymnasium as gym

import meta_mb_envs  # noqa: F401  (registers our tasks)
from meta_mb.environments import control_suite, games

_PACKAGES = (
    "gymnasium.envs.",
    "meta_mb_envs:",
    "meta_mb_envs.",
    "minigrid.",
    "ale_py.",
    "minatar.",
)


def is_known_simulator(source: object) -> bool:
    """Whether this is the id of a task of ours, of Gymnasium's or of a well-known suite.

    Any other id, and any function, may open a robot. Asking imports no module of the user's.
    """
    if not isinstance(source, str) or ":" in source:
        return False
    if source.startswith((control_suite.NAMESPACE, games.ATARI, games.MINATAR)):
        return True
    spec = gym.registry.get(source)
    return spec is not None and str(spec.entry_point).startswith(_PACKAGES)
