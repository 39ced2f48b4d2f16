"""The ring buffer, and the start states that it holds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meta_mb import Trajectories
from meta_mb.buffers.ring import RingBuffer
from meta_mb.buffers.starts import StartStates


@given(st.integers(1, 9), st.lists(st.integers(1, 20), min_size=1, max_size=6))
def test_the_ring_holds_the_newest_rows_across_saves(capacity, counts):
    ring, total = RingBuffer(capacity), 0
    for count in counts:
        ring.add({"x": np.arange(total, total + count)})
        total += count
        state, ring = ring.state(), RingBuffer(capacity)
        ring.restore(state)
    assert ring["x"][ring.newest(total)].tolist() == list(range(total))[-capacity:]


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_starts_come_from_resets_and_recent_states_in_the_given_shares(share, rng):
    starts, obs = (
        StartStates(recent_states=4, recent_share=share),
        np.arange(10.0).reshape(1, 1, 10, 1),
    )
    ends = [obs[..., 0] < 0] * 2
    starts.add(Trajectories(obs, *[None] * 3, *ends, valid=obs[..., 0] < 9, extras={}))
    drawn = starts.draw(50, 10, rng)
    assert set(drawn.ravel()) <= {0, 5, 6, 7, 8}
    assert (drawn > 0).mean() == pytest.approx(share)
