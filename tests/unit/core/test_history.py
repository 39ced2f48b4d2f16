"""Observation and action history."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meta_mb.core import EnvSpec
from meta_mb.core.history import RunningHistory, advanced, begun, with_history
from meta_mb.runs.episodes import as_batch
from meta_mb.trainers.first_steps import FirstSteps

HEATER = EnvSpec(1, np.float32([0]), np.float32([10]), 5)


def test_a_history_holds_changes_and_actions_newest_first():
    spec = HEATER.with_history(2)
    seen = [begun(spec, np.array([300.0]))]
    for action, obs in [(10, 301), (5, 304), (7.5, 302)]:
        seen.append(advanced(spec, seen[-1], np.float32([action]), np.array([obs])))
    assert np.array(seen).tolist() == [
        [300, 0, 0, -1, -1, 0],
        [301, 1, 0, 1, -1, 0.5],
        [304, 3, 1, 0, 1, 1],
        [302, -2, 3, 0.5, 0, 1],
    ]
    assert spec.observation_size == 6
    assert spec.plain.observation_size == 1
    assert EnvSpec.from_json(spec.to_json()).with_history(0).observation_size == 1


@given(st.integers(1, 6), st.booleans(), st.lists(st.integers(1, 9), min_size=1, max_size=4))
def test_stored_steps_get_the_history_that_running_episodes_have(length, discrete, episodes):
    spec = EnvSpec(2, np.float32([1, 0]), np.float32([3, 1]), 9, discrete=discrete)
    spec, rng, row = spec.with_history(length), np.random.default_rng(0), np.array([3])
    running, plain, expected = RunningHistory(spec), [], []
    for steps in episodes:
        obs = rng.normal(size=(steps + 1, 1, 2))
        seen = running.reset(row, obs[0])
        for time, action in enumerate(spec.random_actions((steps, 1), rng, None)):
            plain.append((obs[time], action, obs[time + 1], [False], [time == steps - 1]))
            expected.append((seen, seen := running.step(row, action, obs[time + 1])))
    names = "observations", "actions", "next_observations", "terminated", "truncated"
    stored = dict(zip(names, map(np.concatenate, zip(*plain, strict=True)), strict=True))
    found = with_history(spec, stored)
    assert found["observations"].shape[1] == spec.observation_size
    np.testing.assert_array_equal(found["observations"], np.array(expected)[:, 0, 0])
    np.testing.assert_array_equal(found["next_observations"], np.array(expected)[:, 1, 0])


@pytest.mark.parametrize(("most", "cuts"), [(None, [3, 13, 21]), (6, [3, 11])])
@pytest.mark.parametrize("is_file", [False, True])
def test_segments_of_several_copies_are_joined_into_their_episodes(most, cuts, is_file):
    first = FirstSteps(keeps_all=True)
    for counts in [0, 1, 10, 11], [2, 3, 12, 13], [20, 21]:
        obs = np.array(counts, float)[:, None]
        steps = {"observations": obs, "actions": obs, "next_observations": obs + 1}
        ends = {"terminated": obs[:, 0] == 3, "truncated": is_file & np.isin(counts, [1, 11, 13])}
        first.add(as_batch(steps | ends | {"rewards": obs[:, 0]}))
    found = first.episodes(most)
    assert found["rewards"].tolist() == [0, 1, 2, 3, 10, 11, 12, 13, 20, 21][:most]
    assert found["rewards"][found["terminated"] ^ found["truncated"]].tolist() == cuts


def test_a_history_reaches_across_a_files_segments_but_not_into_a_reset():
    obs, next_obs = np.float32([[5, 20, 6, 5], [6, 21, 5, 7]])[..., None]
    steps = {"observations": obs, "actions": 0 * obs, "next_observations": next_obs}
    ends = {"terminated": np.zeros(4, bool), "truncated": np.ones(4, bool)}
    seen = with_history(HEATER.with_history(1), steps | ends)["observations"]
    assert seen[:, 1].tolist() == [0, 0, 1, 0]
