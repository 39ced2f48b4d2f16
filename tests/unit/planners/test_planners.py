"""Planners, in models whose best actions are known."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf

import meta_mb
from meta_mb import Planner, UserError
from meta_mb.core import METHODS, EnvSpec
from meta_mb.core.settings import PlannerSettings, RefiningSettings
from meta_mb.dynamics import DynamicsModel
from support import make_spec

SPEC = EnvSpec(1, np.float32([2]), np.float32([5]), 9)
SHORT = {"horizon": 3, "samples": 300, "particles": 2}
SEARCHES = [
    PlannerSettings(**SHORT),
    *(RefiningSettings(**SHORT, search=x) for x in ("cem", "mppi")),
]


class Known(DynamicsModel):
    """Its members add their `bias` and the action to the state, and pay what `rules` say."""

    members = 2
    loss = validate = None

    def __init__(self, rules):
        self.outcome = rules

    def init(self, rng):
        return {"bias": np.float32([[-0.5], [0.5]])}

    def step(self, params, state, action, noise):
        following = state + params["bias"] + action
        return following, *self.outcome(following[..., 0], action[..., 0])


def act(rules, settings, obs, spec=SPEC):
    planner = Planner(spec, Known(rules), settings)
    return planner.step(planner.init(None), np.float32(obs), None, None)[0]


@pytest.mark.parametrize("settings", SEARCHES, ids=["rs", "cem", "mppi"])
def test_it_finds_the_best_action_over_members_and_tries_none_out_of_bounds(settings):
    def rules(x, action):
        bribe = tf.where((action < 2) | (action > 5), 1e4, 0.0)
        return bribe - tf.square(x), x > 1e9

    # One step ahead, the mean of (s + a ± 0.5)² is least at a = −s.
    actions = act(rules, dataclasses.replace(settings, horizon=1), [[-3], [-4.5], [-20], [9]])
    np.testing.assert_allclose(actions[:, 0], [3, 4.5, 5, 2], atol=0.15)
    assert 2 <= actions.min() <= actions.max() <= 5


@pytest.mark.parametrize("ending", ["terminates", "diverges"])
def test_it_looks_ahead_and_avoids_a_cliff(ending):
    def rules(x, action):  # large actions pay now, but only three small ones stay below 8.6
        if ending == "diverges":
            return tf.where(x > 8.6, np.nan, 1e7 * (action - 6)), x > 1e9
        return tf.where(x > 8.6, 0.0, 20 + action), x > 8.6

    assert act(rules, SEARCHES[1], [[0.5]]) < 3.2


def test_rollouts_that_diverge_are_counted():
    known = Known(lambda x, action: (tf.where(action > 4.25, np.nan, x), x > 1e9))
    planner = Planner(SPEC, known, PlannerSettings(horizon=1, samples=2000, particles=2))
    _, extras, _ = planner.step(planner.init(None), np.float32([[0]]), None, None)
    assert extras["diverged"] == pytest.approx([0.25], abs=0.03)


def test_random_shooting_takes_discrete_actions():
    spec = dataclasses.replace(SPEC, discrete=True)
    settings = PlannerSettings(horizon=1, samples=50, particles=2)
    assert act(lambda x, a: (-tf.square(x), x > 1e9), settings, [[-3.2], [-9]], spec).tolist() == [
        [3],
        [5],
    ]
    with pytest.raises(UserError, match="CEM and MPPI need continuous actions"):
        Planner(spec, Known(None), RefiningSettings())


@pytest.mark.parametrize("method", ["rs", "pets"])
@pytest.mark.parametrize(("observations", "actions"), [(4, 1), (17, 6), (45, 17)])
def test_a_default_planner_costs_under_two_gflop_an_action(method, observations, actions, rng):
    spec = make_spec(observations, actions)
    settings = METHODS[method].defaults(spec)
    params = meta_mb.DynamicsEnsemble(spec, settings.model).init(rng)
    flop = 2 * sum(x[0].size for x in params.values() if x.ndim == 3)
    planner = settings.planner
    steps = planner.horizon * planner.samples * planner.particles * getattr(planner, "rounds", 1)
    assert flop * steps < 2e9
