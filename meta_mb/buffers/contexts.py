"""Drawing other steps of a stored step's own episode."""

from collections.abc import Mapping

import numpy as np

from meta_mb.buffers.ring import RingBuffer


def episode_columns(buffer: RingBuffer, new: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """For rows that are about to be added: each one's `age`, and whether it `ended` its episode.

    The age counts the rows just before it that belong to its episode, over any number of batches.
    """
    obs, next_obs = (new[x].astype(np.float32) for x in ("observations", "next_observations"))
    ended = np.logical_or(new["terminated"], new["truncated"])
    follows, first_age = np.append(False, ~ended[:-1] & (next_obs[:-1] == obs[1:]).all(axis=1)), 0
    if len(buffer):
        last = buffer.rows(buffer.newest(1))
        if not last["ended"][0] and np.array_equal(last["next_observations"][0], obs[0]):
            first_age = last["age"][0] + 1
    places = np.arange(len(obs))
    starts = np.maximum.accumulate(np.where(follows, 0, places))
    return {"age": places - starts + first_age * (starts == 0), "ended": ended}


def earlier_rows(
    buffer: RingBuffer, rows: np.ndarray, draws: int, span: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, `draws` among its episode's last `span` steps, and how many those are.

    For an episode's first step they are none, and its draws mean nothing.
    """
    older = (rows - (buffer.added - len(buffer))) % buffer.capacity  # that are still stored
    reach = np.minimum(np.minimum(buffer["age"][rows], older), span).astype(int)
    back = 1 + (rng.random((*rows.shape, draws)) * reach[..., None]).astype(int)
    return (rows[..., None] - back) % len(buffer), reach


def later_rows(
    buffer: RingBuffer, rows: np.ndarray, most: int, rng: np.random.Generator
) -> np.ndarray:
    """For each row, one up to `most` steps later in its episode; past its end, the row itself."""
    ahead = rng.integers(1, most + 1, rows.shape)
    later, newer = (rows + ahead) % len(buffer), (buffer.added - 1 - rows) % buffer.capacity
    is_same = (ahead <= newer) & (buffer["age"][later] == buffer["age"][rows] + ahead)
    return np.where(is_same, later, rows)
