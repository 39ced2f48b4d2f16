import numpy as np
import pytest

from meta_mb.buffers.ring import RingBuffer
from meta_mb.core import EnvSpec
from meta_mb.core.arrays import flatten
from meta_mb.core.frames import FrameStore
from meta_mb.runs.episodes import read_episodes, write_episodes


def stacked_steps(count, rng, is_first=True, vector=0):
    """Each observation is the last four of some random frames, behind a vector."""
    frames = rng.integers(256, size=(count + 4, 32, 32), dtype=np.uint8)
    stacks = np.lib.stride_tricks.sliding_window_view(frames, 4, axis=0)
    stacks = stacks.transpose(0, 3, 1, 2) if is_first else stacks
    layout, obs = {"box": list(stacks.shape[1:]), "symbols": 256}, stacks.reshape(count + 1, -1)
    if vector:
        layout = {"parts": [["joints", {"box": [vector]}], ["camera", layout]]}
        obs = np.c_[rng.random((count + 1, vector), np.float32), obs]
    spec = EnvSpec(obs.shape[1], np.zeros(1), np.ones(1), count, layout=layout)
    return spec, {"observations": obs[:-1], "next_observations": obs[1:]}


def buffer_for(spec, capacity):
    buffer = RingBuffer(capacity)
    buffer.frames = FrameStore.of(spec.images, spec.observation_size)
    return buffer


@pytest.mark.parametrize(("is_first", "vector"), [(True, 0), (False, 0), (False, 3)])
def test_a_buffer_gives_back_what_it_was_given_and_holds_each_frame_once(is_first, vector, rng):
    spec, steps = stacked_steps(6000, rng, is_first, vector)
    buffer = buffer_for(spec, 2000)
    for first in range(0, 6000, 500):
        if first == 3000:
            buffer, state = buffer_for(spec, 2000), buffer.state()
            buffer.restore(state)
        buffer.add({name: x[first : first + 500] for name, x in steps.items()})
    rows = buffer.rows(buffer.newest(2000).reshape(20, 100))
    np.testing.assert_equal(rows, {k: x[4000:].reshape(20, 100, -1) for k, x in steps.items()})
    assert sum(x.nbytes for x in flatten(buffer.state()).values()) < (2004 + 1024 + 150) * 32 * 32


def test_a_last_frame_that_keeps_coming_back_is_not_forgotten(rng):
    spec, steps = stacked_steps(6000, rng)
    steps["next_observations"] = steps["next_observations"].copy()
    steps["next_observations"][99::100] = 0
    buffer = buffer_for(spec, 1500)
    for first in range(0, 6000, 100):
        buffer.add({name: x[first : first + 100] for name, x in steps.items()})
        assert not buffer.rows(buffer.newest(1500)[99::100])["next_observations"].any()


def test_every_camera_is_kept_as_bytes_beside_a_vector(rng, tmp_path):
    cameras = [["a", {"box": [32, 32, 3], "symbols": 256}], ["b", {"box": [40, 40]}]]
    layout = {"parts": [cameras[0], ["joints", {"box": [2]}], cameras[1]]}
    spec = EnvSpec(3072 + 2 + 1600, np.zeros(1), np.ones(1), 50, layout=layout)
    obs = np.float32(rng.integers(256, size=(51, spec.observation_size)))
    steps = {"observations": obs[:-1], "next_observations": obs[1:]}
    (buffer := buffer_for(spec, 50)).add(steps)
    np.testing.assert_equal(buffer.rows(buffer.newest(50)), steps)
    assert sum(np.asarray(x).nbytes for x in flatten(buffer.state()).values()) < 1.1 * obs.size
    steps |= {"actions": np.zeros((50, 1), np.float32), "rewards": np.zeros(50)}
    steps |= {"terminated": np.arange(50) == 49, "truncated": np.zeros(50, bool)}
    write_episodes(tmp_path / "a.npz", steps, spec)
    np.testing.assert_equal(read_episodes(tmp_path / "a.npz", spec), steps)


def test_an_episode_file_holds_each_frame_once(rng, tmp_path):
    spec, steps = stacked_steps(1500, rng)
    steps |= {"actions": np.zeros((1500, 1), np.float32), "rewards": np.zeros(1500)}
    steps |= {"terminated": np.arange(1500) == 1499, "truncated": np.zeros(1500, bool)}
    write_episodes(path := tmp_path / "episodes.npz", steps, spec)
    np.testing.assert_equal(read := read_episodes(path, spec), steps)
    assert (read["observations"].dtype, path.stat().st_size < 1.2 * 1504 * 32 * 32) == (
        np.uint8,
        True,
    )
