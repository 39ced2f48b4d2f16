"""The updates of random search and evolution strategies."""

import numpy as np
import pytest

from meta_mb import ARS, ES, Environment, GaussianMLPPolicy, Sampler
from meta_mb.algos.random_search import Perturbations
from meta_mb.core.arrays import repeat
from meta_mb.core.settings import ARSSettings
from meta_mb.methods.random_search.config import ARSRunSettings, ESSettings
from meta_mb.methods.random_search.es import centered_ranks
from support import make_spec

POLICY = GaussianMLPPolicy(make_spec(1, 1), ARSRunSettings().policy)


DIRECTIONS = {"w0": np.float32([1, 10, 100]).reshape(3, 1, 1), "b0": np.zeros((3, 1), np.float32)}


@pytest.mark.parametrize(
    ("settings", "step"),
    [
        ({"top_share": 1, "scale_step": False}, (4 * 1 + 1 * 10 - 4 * 100) / 3),
        ({"top_share": 0.67, "scale_step": False}, (4 * 1 - 4 * 100) / 2),
        ({"top_share": 0.67}, (4 * 1 - 4 * 100) / 2 / 2),  # the returns 7, 3, 3, 7 deviate by 2
        ({"top_share": 0.1, "scale_step": False, "alive_bonus": 1}, 1 * 10),
    ],
)
def test_the_ars_step_worked_out_by_hand(settings, step, rng):
    tried = Perturbations(DIRECTIONS, np.array([[7.0, 5, 3], [3, 4, 7]]), np.array([[9, 1, 9]] * 2))
    algo = ARS(POLICY, ARSSettings(step_size=0.1, **settings))
    assert algo.update(POLICY.init(rng), {}, tried, rng).params["w0"] == pytest.approx(0.1 * step)


@pytest.mark.parametrize("algo", [ARS(POLICY), ES(POLICY)])
def test_equal_returns_move_nothing(algo, rng):
    params, tried = (
        POLICY.init(rng),
        Perturbations(DIRECTIONS, np.full((2, 3), 5.0), np.ones((2, 3))),
    )
    np.testing.assert_equal(algo.update(params, algo.init(params), tried, rng).params, params)


def test_ranks_worked_out_by_hand():
    assert centered_ranks(np.array([1e9, -3, 2, 2, 0])).tolist() == [0.5, -0.5, 0.125, 0.125, -0.25]


def test_es_climbs_a_hill_whose_height_only_ranks_see(rng):
    algo, params = ES(POLICY, ESSettings(weight_decay=0)), POLICY.init(rng)
    state = algo.init(params)
    for _ in range(150):
        directions, policies = algo.propose(params, rng)
        np.testing.assert_allclose(
            policies["w0"].reshape(2, -1).mean(0), params["w0"].item(), atol=1e-6
        )
        returns = -np.exp(50 * np.hypot(policies["w0"].ravel() - 0.7, policies["b0"].ravel() + 0.3))
        params, state, *_ = algo.update(
            params, state, Perturbations(directions, returns.reshape(2, -1), 0), rng
        )
    assert (params["w0"].item(), params["b0"].item()) == pytest.approx((0.7, -0.3), abs=0.05)


@pytest.mark.parametrize(
    ("env_id", "instances"), [("Slider-v0", None), ("Slider-v0", 1), ("MetaMB/Pendulum-v0", None)]
)
def test_policies_with_equal_seeds_start_alike(env_id, instances, rng):
    env = Environment(env_id, horizon=2, max_instances=instances)
    policy = GaussianMLPPolicy(env.spec)
    batch = Sampler(env, policy).sample(
        repeat(policy.init(rng), 3), 3, 2, rng, start_seeds=np.array([4, 5, 4])
    )
    starts = batch.observations[:, :, 0, 0]
    assert (starts[0] == starts[2]).all()
    assert len(np.unique(starts)) == 4
