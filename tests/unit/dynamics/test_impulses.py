import gymnasium as gym
import numpy as np
import pytest

from meta_mb.dynamics.impulses import are_ignorable, are_impulses, ignored_note


def test_only_brief_impulses_are_found(rng):
    rows = np.arange(2001)
    contact = rng.random(2001) * (rng.random(2001) < 0.3)
    lasting = np.maximum(np.sin(rows / 50), 0)
    obs = np.stack([contact, rng.random(2001), contact > 0, lasting, 0 * rows], axis=1)
    assert are_impulses(obs[:-1], obs[1:]).tolist() == [True, False, False, False, False]
    assert not are_impulses(obs[:500], obs[1:501]).any()


@pytest.mark.parametrize(
    ("contacts", "orders", "ignored"), [(21, 0, 21), (21, 3, 21), (3, 0, 0), (0, 1, 0), (0, 30, 0)]
)
def test_many_contacts_are_ignored_but_never_what_comes_from_outside(
    contacts, orders, ignored, rng
):
    heights = rng.standard_normal((1001, 60))
    forces = rng.random((1001, contacts)) * (heights[:, np.arange(contacts) // 3] < -0.5)
    demand = rng.random((1001, orders)) * (rng.random((1001, orders)) < 0.3)
    obs = np.concatenate([forces, demand, heights], axis=1)
    assert np.flatnonzero(are_ignorable(obs[:-1], obs[1:])).tolist() == list(range(ignored))


def test_orders_stay_even_where_the_stock_or_a_clock_explains_them(rng):
    clock = np.sin(np.arange(2001) / 4)[:, None]
    orders = rng.uniform(1, 5, (2001, 32)) * (rng.random((2001, 32)) < 0.3 + 0.28 * clock)
    obs = np.concatenate([orders, rng.random((2001, 32)) - orders, clock], axis=1)
    assert are_impulses(obs[:-1], obs[1:]).sum() == 32
    assert not are_ignorable(obs[:-1], obs[1:]).any()


def test_ants_contact_forces_are_ignored_but_not_a_rare_command(rng):
    envs = gym.make_vec("Ant-v5", 1)
    rows = [envs.reset(seed=0)[0]] + [envs.step(x)[0] for x in rng.uniform(-1, 1, (1500, 1, 8))]
    obs = np.c_[np.concatenate(rows), rng.random(1501) * (rng.random(1501) < 0.05)]
    found = np.flatnonzero(are_ignorable(obs[:-1], obs[1:]))
    assert len(found) > 40
    assert 27 <= found.min() < found.max() < 105  # those of Gymnasium's `cfrc_ext`


def test_the_user_is_told_of_each_newly_ignored_observation():
    before, after = ({"ignored": np.array([x])} for x in ([1, 0, 0, 0, 0, 0], [1, 1, 0, 1, 1, 1]))
    assert ignored_note(before, after).startswith("Observations 1, 3 to 5 are ignored")
    assert ignored_note(after, after) == ignored_note({}, {}) == ""
