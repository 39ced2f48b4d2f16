import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from meta_mb.buffers.contexts import earlier_rows, episode_columns, later_rows
from meta_mb.buffers.ring import RingBuffer


@given(st.lists(st.integers(1, 12), min_size=1, max_size=6), st.integers(1, 9), st.integers(5, 40))
def test_drawn_rows_are_of_the_same_episode_across_batches_and_overwriting(lengths, size, capacity):
    """An observation is 100 times its episode's number, plus its step."""
    obs = np.concatenate([100 * n + np.arange(x) for n, x in enumerate(lengths)])[:, None]
    last = np.isin(np.arange(len(obs)), np.cumsum(lengths) - 1)
    buffer, rng = RingBuffer(capacity), np.random.default_rng(0)
    for first in range(0, len(obs), size):
        part = np.s_[first : first + size]
        new = {"observations": obs[part], "next_observations": obs[part] + 1}
        ends = {"terminated": last[part], "truncated": last[part] & False}
        buffer.add(new | episode_columns(buffer, new | ends))
    stored, rows = buffer["observations"][:, 0], np.arange(len(buffer))
    np.testing.assert_array_equal(buffer["age"], stored % 100)
    past, reach = earlier_rows(buffer, rows, 30, 4, rng)
    wanted = [sum(x - back in stored for back in range(1, 5)) for x in stored]
    np.testing.assert_array_equal(reach, wanted)
    back = (stored[:, None] - stored[past])[reach > 0]
    assert np.all((back >= 1) & (back <= reach[reach > 0, None]))
    assert set(stored[later_rows(buffer, rows, 3, rng)] - stored) <= {0, 1, 2, 3}
