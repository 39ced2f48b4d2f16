"""The choice of a history's length, on small systems whose right length is known."""

import numpy as np
import pytest

from meta_mb.core.spec import EnvSpec
from meta_mb.core.trajectories import STEP_COLUMNS
from meta_mb.environments.history_length import LEAST_STEPS, find_history

pytestmark = pytest.mark.filterwarnings("error")


def simulate(move, size=1, see=lambda x, rng: x, actions=1, horizon=50, memory=0.0):
    """Random steps of `move(state, sent)`, where `sent[k]` is the action of k steps ago."""
    rng, rows = np.random.default_rng(0), []
    for t in range(LEAST_STEPS):
        if t % horizon == 0:
            state, sent = rng.uniform(-1, 1, size), np.zeros((20, actions))
            obs = see(state, rng)
        sent = np.r_[[memory * sent[0] + (1 - memory) * rng.uniform(-1, 1, actions)], sent[:-1]]
        state = np.array(move(state, sent))
        rows.append((obs, sent[0], 0.0, obs := see(state, rng), False, (t + 1) % horizon == 0))
    steps = dict(zip(STEP_COLUMNS, map(np.array, zip(*rows, strict=True)), strict=True))
    return steps, EnvSpec(len(obs), -np.ones(actions), np.ones(actions), horizon)


def found(*system, **how):
    return find_history(*simulate(*system, **how)).length


def tank(delay):
    return lambda x, sent: 0.9 * x + 0.25 * sent[delay]


def pendulum(x, sent):
    speed = x[1] + 0.75 * np.sin(x[0]) + 0.3 * sent[0, 0]
    return x[0] + 0.05 * speed, speed


def noisy(x, rng):
    """A noisy reading, a sensor of pure noise, and a constant."""
    return np.r_[x + 0.05 * rng.standard_normal(), rng.standard_normal(), 230]


@pytest.mark.parametrize("memory", [0, 0.9])
@pytest.mark.parametrize("delay", [0, 1, 3, 12])
def test_the_length_is_the_delay(delay, memory):
    assert found(tank(delay), memory=memory) == delay


def test_the_slowest_actuator_decides():
    assert found(lambda x, sent: x + sent[0, 0] + 0.3 * sent[5, 1], actions=2) == 5


def test_a_dead_time_is_found_beside_a_sensor_that_reacts_at_once():
    assert found(lambda x, sent: (sent[0, 0], 0.9 * x[1] + sent[6, 0]), size=2) == 6


def test_sensor_noise_neither_calls_for_a_history_nor_hides_a_delay():
    assert found(tank(0), see=noisy) == 0
    assert found(tank(7), see=noisy) in (7, 8)


def test_a_nonlinear_system_needs_a_history_only_if_its_velocity_is_hidden():
    assert found(pendulum, 2, lambda x, rng: np.r_[np.cos(x[0]), np.sin(x[0]), x[1]]) == 0
    assert found(pendulum, 2, lambda x, rng: np.r_[np.cos(x[0]), np.sin(x[0])]) in (1, 2)


def test_a_dead_time_before_a_hidden_lag_needs_one_more_step():
    def oven(x, sent):
        return 0.8 * x[0] + sent[4, 0], 0.9 * x[1] + 0.1 * x[0]

    assert found(oven, 2, lambda x, rng: x[1:]) == 5


def test_one_delayed_sensor_is_found_among_many():
    assert found(tank(2), see=lambda x, rng: np.r_[rng.standard_normal(300), x]) == 2


@pytest.mark.parametrize(("offset", "scale"), [(1e6, 1e-2), (0, 1e-12), (-1e9, 1e9)])
def test_units_do_not_matter(offset, scale):
    choice = find_history(*simulate(tank(3), see=lambda x, rng: np.r_[7, offset + scale * x]))
    assert choice == (3, "an action takes 3 steps to show clearly in observation 1")


def test_the_rounding_of_a_clock_is_no_hidden_state():
    assert found(lambda x, sent: x + 0.013, see=lambda x, rng: np.float32(100 + x)) == 0


def test_steps_that_say_nothing_give_no_history():
    assert found(tank(3), horizon=1) == found(lambda x, sent: x) == 0
    steps, spec = simulate(tank(3))
    assert find_history({name: x[:0] for name, x in steps.items()}, spec).length == 0
    assert find_history({**steps, "actions": 0 * steps["actions"] + 0.1}, spec).length == 0


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e300])
def test_a_broken_sensor_does_not_hide_a_delay(bad):
    assert found(tank(3), see=lambda x, rng: np.r_[x, bad if rng.random() < 0.01 else 1]) == 3
