"""EfficientZero's targets, inputs and reanalysis."""

import numpy as np
import pytest

from meta_mb.core.seeds import draw_keys
from meta_mb.methods.efficientzero.algo import EfficientZero, value_targets
from meta_mb.methods.efficientzero.config import (
    EfficientZeroAlgoSettings,
    EfficientZeroNetworkSettings,
    MCTSSettings,
)
from meta_mb.methods.efficientzero.policy import EfficientZeroPolicy
from meta_mb.ops import jit
from support import make_spec


@pytest.mark.parametrize(("gae_lambda", "wanted"), [(1, [9.5, 4, 4]), (0.5, [10.25, 10.5, 4])])
def test_value_targets_are_those_worked_out_by_hand(gae_lambda, wanted):
    """Three steps, of which the last terminates."""
    rewards, values = np.array([1.0, 2, 4, 0, 0]), np.array([10.0, 20, 30, 0, 0])
    settings = EfficientZeroAlgoSettings(discount=0.5, n_steps=2, gae_lambda=gae_lambda)
    assert value_targets(rewards, values, np.arange(5) < 3, settings).tolist() == wanted


def test_a_truncated_block_is_bootstrapped_from_its_last_observation():
    rewards, values, acts = np.array([1.0, 0, 0, 0]), np.array([0.0, 8, 8, 8]), np.arange(4) < 1
    assert value_targets(
        rewards, values, acts, EfficientZeroAlgoSettings(discount=0.5, n_steps=3)
    ) == [5]


def test_observations_are_stacked_behind_copies_of_the_first():
    policy = EfficientZeroPolicy(make_spec(1, 1), EfficientZeroNetworkSettings(stack=3))
    obs = np.float32([[5], [6], [7]])
    assert policy.blank_notes(obs)["memory"].tolist() == [[5, 5], [5, 5], [5, 6]]
    assert policy.stacked(np.float32([3, 4]), obs).tolist() == [[3, 4, 5], [4, 5, 6], [5, 6, 7]]


@pytest.mark.parametrize("seed", [None, 0])
def test_continuous_search_looks_to_both_sides_of_the_mean(seed):
    policy = EfficientZeroPolicy(make_spec(1, 2))
    noise = policy.noise((5,), None if seed is None else np.random.default_rng(seed))
    root, below = np.split(noise[:, 8:].reshape(5, 8 + 3, 2), [8], axis=1)
    assert noise[:, 8:].all()
    np.testing.assert_equal(root[:, 2::2], -root[:, 3::2])  # the mean takes the first place
    np.testing.assert_equal(below[:, 1], -below[:, 2])


def test_the_temperature_falls_linearly_and_stays():
    search = MCTSSettings(temperature=1, final_temperature=0.2, temperature_steps=100)
    assert [search.temperature_at(x) for x in (0, 50, 900)] == pytest.approx([1, 0.6, 0.2])


def test_the_stalest_states_are_reanalysed_once_wherever_they_were_drawn(rng):
    policy = EfficientZeroPolicy(make_spec(1, 1))
    policy.reanalyse = lambda _, x, __: {"target": x, "search_value": x[:, 0], "searched": 99}
    places = np.array([[[0, 1, 2], [1, 2, 3], [4, 5, 5]]])
    batch = {
        "places": places,
        "ahead": np.array([5, 4, 3, 2, 1, 0])[places],
        "searched": np.array([7, 2, 9, 0, 3, 0])[places],  # 3 is only looked ahead to
        "search_value": -np.ones(places.shape),
        "target": -np.ones((*places.shape, 3)),
    }
    algo = EfficientZero(policy, EfficientZeroAlgoSettings(unroll=1, n_steps=1, reanalysed=2))
    notes = algo._reanalysed({}, batch, 10.0 * places[..., None], rng)
    assert notes["search_value"].tolist() == [[[-1, 10, -1], [10, -1, -1], [40, -1, -1]]]


def test_weight_decay_shrinks_the_matrices_and_spares_biases_and_noise(rng):
    policy = EfficientZeroPolicy(make_spec(1, 1), EfficientZeroNetworkSettings(noisy_std=0.5))
    params = {name: x + np.float32(0.1) for name, x in policy.init(rng).items()}
    batch = {name: np.ones((2, 3, 1), np.float32) for name in ("frames", "actions")}
    batch |= {name: np.zeros((2, 2), bool) for name in ("is_searched", "trusts_search")}
    batch |= {"rewards": np.ones((2, 3), np.float32), "weights": np.zeros(2, np.float32)}
    batch |= {"acts": np.ones((2, 3), bool), "ends": np.zeros((2, 3), bool)}
    batch |= {"target": np.ones((2, 2, 3), np.float32), "search_value": np.float32(0)}
    algo = EfficientZero(policy, EfficientZeroAlgoSettings(unroll=1, n_steps=1, weight_decay=2))
    floats = {name: x for name, x in params.items() if x.dtype == np.float32}
    [key] = draw_keys(rng, 1)
    weights = jit(algo.update_once)(floats, algo.init(params), batch, np.float32(0.1), key)[0]
    for name, factor in {"prior_w0": 0.8, "prior_b0": 1, "prior_w0_std": 1}.items():
        np.testing.assert_allclose(weights[name], factor * params[name], rtol=1e-6)
