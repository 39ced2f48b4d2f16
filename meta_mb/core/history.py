"""Observation and action history, for delays and hidden state.

With a history of K steps, the vector that policies and models see holds, in this order:

    the observation
    its last K changes, newest first; these show velocities better than old observations do
    the last K actions as `EnvSpec.encode` gives them, newest first
    the fraction of those K steps that the episode has had

Before an episode's first step, changes are 0, and actions are as near to 0 as their bounds allow.
"""

from typing import Any

import numpy as np

from meta_mb.core.arrays import Array
from meta_mb.core.spec import EnvSpec
from meta_mb.core.trajectories import Steps


def begun(spec: EnvSpec, obs: np.ndarray) -> np.ndarray:
    """The vectors for the first observations of episodes."""
    rest = spec.encode(np.clip(0, spec.action_low, spec.action_high))
    changes = np.zeros(spec.history * obs.shape[-1])
    past = np.concatenate([changes, np.tile(rest, spec.history), [0]])
    past = np.zeros_like(obs[..., :1], np.float32) + np.float32(past)
    return np.concatenate([obs, past], axis=-1, dtype=np.float32)


def advanced(spec: EnvSpec, seen: Array, actions: Array, next_obs: Array, xp: Any = np) -> Array:
    """The vectors that follow those `seen`, given the actions and the next observations."""
    if not spec.history:
        return next_obs
    size, width, steps = spec.plain.observation_size, spec.action_width, spec.history
    first_action = size * (1 + steps)
    encoded = spec.one_hot(actions, xp) if spec.discrete else spec.encode(actions)
    next_obs = xp.astype(next_obs, seen.dtype)
    parts = [
        next_obs,
        next_obs - seen[..., :size],
        seen[..., size : first_action - size],
        xp.astype(encoded, seen.dtype),
        seen[..., first_action : first_action + (steps - 1) * width],
        xp.minimum(seen[..., -1:] + 1 / steps, 1.0),
    ]
    return xp.concat(parts, axis=-1)


def episode_rows(steps: Steps) -> list[np.ndarray]:
    """Each episode's rows. A segment goes on from the one that stopped where it begins.

    Files mark a segment's end as truncated, so that counts as an ending only if an episode has
    been seen to begin with the same observation.
    """
    obs, next_obs = steps["observations"], steps["next_observations"]
    ended = steps["terminated"] | steps["truncated"]
    cuts = np.flatnonzero(ended[:-1] | (next_obs[:-1] != obs[1:]).any(axis=1)) + 1
    episodes, starts, running = list[list[np.ndarray]](), set[bytes](), dict[bytes, Any]()
    for rows in np.split(np.arange(len(obs)), cuts):
        first, last = obs[rows[0]].tobytes(), next_obs[rows[-1]].tobytes()
        if not (episode := running.pop(first, [])):
            episodes.append(episode)
            starts.add(first)
        episode.append(rows)
        if not (steps["terminated"][rows[-1]] or (ended[rows[-1]] and last in starts)):
            running[last] = episode
    return [np.concatenate(episode) for episode in episodes]


def with_history(spec: EnvSpec, steps: Steps) -> Steps:
    """Stored steps, with their observations as a policy would have seen them."""
    if not spec.history:
        return steps
    obs, actions, next_obs = (steps[x] for x in ("observations", "actions", "next_observations"))
    seen = begun(spec, obs)
    episodes = episode_rows(steps)
    before, after = (np.concatenate([x[part] for x in episodes]) for part in np.s_[:-1, 1:])
    for _ in range(spec.history):  # each pass reaches one step further back
        seen[after] = advanced(spec, seen[before], actions[before], obs[after])
    following = advanced(spec, seen, actions, next_obs)
    return steps | {"observations": seen, "next_observations": following}


class RunningHistory:
    """The histories of an environment's copies."""

    def __init__(self, spec: EnvSpec) -> None:
        self._spec, self._seen = spec, dict[int, np.ndarray]()

    def reset(self, rows: np.ndarray, obs: np.ndarray) -> np.ndarray:
        return self._kept(rows, begun(self._spec, obs))

    def step(self, rows: np.ndarray, actions: np.ndarray, next_obs: np.ndarray) -> np.ndarray:
        seen = np.array([self._seen[row] for row in rows.tolist()])
        return self._kept(rows, advanced(self._spec, seen, actions, next_obs))

    def _kept(self, rows: np.ndarray, seen: np.ndarray) -> np.ndarray:
        self._seen.update(zip(rows.tolist(), seen.copy(), strict=True))
        return seen
