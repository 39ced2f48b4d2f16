"""Cutting episodes into blocks, and drawing sequences from them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meta_mb import UserError
from meta_mb.buffers.blocks import BlockCutter
from meta_mb.buffers.sequences import SequenceReplay
from meta_mb.core import Trajectories
from meta_mb.core.arrays import flatten, unflatten


def stream(lengths, repeat=1):
    """One row of episodes. An observation is 1000 × the episode + its age; odd ones terminate."""
    episode = np.repeat(np.arange(len(lengths)), lengths)
    age = np.concatenate([np.arange(n) for n in lengths])
    obs, ends = np.float32(1000 * episode + age)[:, None], age == np.array(lengths)[episode] - 1
    terminated = ends & (episode % 2 == 1)
    columns = obs, (age // repeat)[:, None], age + 1.0, obs + 1, terminated, ends & ~terminated
    extras = {"age": age[None, None], "memory": -obs[None, None]}
    return Trajectories(*(x[None, None] for x in (*columns, ends | True)), extras)


def segment(batch, first, last, lane=0):
    extras = {name: x[:, :, first:last] for name, x in batch.extras.items()}
    columns = (x[:, :, first:last] for x in batch[:-1])
    return Trajectories(*columns, extras | {"lane": np.array([[lane]])})


def cutter(size=3, length=4, repeat=1):
    return BlockCutter(size, length, repeat, lambda obs: {"memory": 0 * obs})


small = st.integers(1, 5)


@given(st.lists(st.integers(1, 30), min_size=1, max_size=4), small, small, small, st.integers(1, 3))
def test_every_decision_starts_one_sequence_that_is_as_in_the_whole_episode(
    lengths, steps, size, length, repeat
):
    batch, replay = stream(lengths, repeat), SequenceReplay(10_000, length, 0, 0)
    cutting, starts = cutter(size, length, repeat), 0
    for first in range(0, sum(lengths), steps):
        for block in cutting.cut(segment(batch, first, first + steps)):
            replay.store(block)
            starts += block.starts
        saved, cutting = flatten(cutting.state()), cutter(size, length, repeat)
        cutting.restore(unflatten(saved))
    wanted = [1000 * i + age for i, n in enumerate(lengths) for age in range(0, n, repeat)]
    assert starts == len(wanted)
    drawn = replay.draw((1, starts), np.random.default_rng(0))[1]  # one from each equal share
    assert drawn["observations"][0, :, 0, 0].tolist() == wanted
    for row, first in enumerate(wanted):
        episode, age = divmod(first, 1000)
        ages = np.minimum(age + repeat * np.arange(length + 1), lengths[episode])
        assert drawn["observations"][0, row, :, 0].tolist() == (1000 * episode + ages).tolist()
        assert drawn["rewards"][0, row, :-1].tolist() == np.diff(ages * (ages + 1) / 2).tolist()
        assert (drawn["ends"][0, row] == (ages == lengths[episode]) & episode % 2).all()
        assert drawn["memory"][0, row, 0] == -first


def test_lanes_do_not_mix_and_an_episode_that_was_given_up_is_kept():
    batch, cutting = stream([20, 20]), cutter(size=50)
    assert cutting.cut(segment(batch, 0, 5, lane=0)) == []
    assert cutting.cut(segment(batch, 20, 25, lane=1)) == []
    [given_up] = cutting.cut(segment(batch, 20, 22, lane=0))
    assert given_up.entries["observations"].ravel().tolist() == [0, 1, 2, 3, 4, 5]
    assert not given_up.entries["ends"].any()
    [whole] = cutting.cut(segment(batch, 25, 40, lane=1))
    assert whole.entries["observations"].ravel().tolist() == list(range(1000, 1021))


def test_somebody_elses_steps_must_repeat_their_actions_but_may_begin_within_one():
    batch = segment(stream([7], repeat=2), 1, 7)._replace(extras={})
    [block] = cutter(repeat=2).cut(batch)
    assert block.entries["observations"].ravel().tolist() == [2, 4, 6, 7]
    with pytest.raises(UserError, match="do not hold each action for 3 steps"):
        cutter(repeat=3).cut(batch)


def test_a_full_ring_draws_only_intact_sequences_by_their_errors(rng):
    replay = SequenceReplay(10, 2, power=1, correction=1)
    for block in cutter().cut(stream([6, 6])._replace(extras={})):
        replay.store(block, errors=np.arange(1.0, 8))
    drawn = replay.draw((1, 3600), rng)[1]
    obs = drawn["observations"][0, ..., 0]
    starts, counts = np.unique(obs[:, 0], return_counts=True)
    assert starts.tolist() == [4, 5, *range(1000, 1006)]
    np.testing.assert_allclose(counts / 3600, np.array([5, 6, 1, 2, 3, 4, 5, 6]) / 32, atol=1e-3)
    assert set(np.diff(obs).ravel()) == {0, 1}
    np.testing.assert_allclose(drawn["weights"][0], 1 / (obs[:, 0] % 1000 + 1), rtol=1e-5)


def test_a_ring_that_cannot_hold_one_sequence_is_refused():
    with pytest.raises(UserError, match="capacity must be at least 5"):
        SequenceReplay(4, 4, 0, 0)
