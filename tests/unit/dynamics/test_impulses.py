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
    ("contacts", "orders", "ignored"), [(20, 0, 20), (20, 3, 20), (3, 0, 0), (0, 1, 0), (0, 30, 0)]
)
def test_many_contacts_are_ignored_but_never_what_comes_from_outside(
    contacts, orders, ignored, rng
):
    heights = rng.standard_normal((1001, 60))
    forces = rng.random((1001, contacts)) * (heights[:, :contacts] < -0.5)
    demand = rng.random((1001, orders)) * (rng.random((1001, orders)) < 0.3)
    obs = np.concatenate([forces, demand, heights], axis=1)
    assert np.flatnonzero(are_ignorable(obs[:-1], obs[1:])).tolist() == list(range(ignored))


def test_the_user_is_told_of_each_newly_ignored_observation():
    before, after = ({"ignored": np.array([x])} for x in ([1, 0, 0, 0, 0, 0], [1, 1, 0, 1, 1, 1]))
    assert ignored_note(before, after).startswith("Observations 1, 3 to 5 are ignored")
    assert ignored_note(after, after) == ignored_note({}, {}) == ""
