import numpy as np
import pytest

from meta_mb.core import Trajectories
from meta_mb.core.arrays import repeat, take
from meta_mb.core.settings import PolicySettings
from meta_mb.networks.context import ContextEncoder
from meta_mb.policies.context import ContextPolicy
from support import make_spec


def test_the_posterior_is_the_product_of_the_factors_and_the_prior():
    """N(0, 1) · N(2, 1/3) · N(−1, 1/4) has precision 8 and mean (6 − 4)/8."""
    evidence = np.array([3 * 2, 3]) + np.array([4 * -1, 4])
    assert np.ravel(ContextEncoder(make_spec(), 1, ()).posterior(evidence)).tolist() == [
        0.25,
        0.125,
    ]


@pytest.mark.parametrize("memory", [None, 3])
def test_acting_gathers_the_evidence_that_a_whole_episode_gives(memory, rng):
    encoder = ContextEncoder(make_spec(), 2, (8,), members=3, memory=memory)
    policy = ContextPolicy.gaussian(encoder, PolicySettings())
    params = policy.init(rng) | {"context_scale": np.ones((3, 9), np.float32)}
    obs, rewards = rng.standard_normal((6, 1, 3), np.float32), rng.standard_normal((6, 1))
    state, actions = None, []
    for seen, reward in zip(obs, rewards, strict=True):
        action, _, state = policy.step(params, seen, state, policy.noise((1,), rng))
        state, _ = policy.with_reward(state, reward), actions.append(action)
    steps = obs[:-1], actions[:-1], rewards[:-1], obs[1:]
    blank = Trajectories(*[None] * 7, {})
    names = "observations", "actions", "rewards", "next_observations"
    columns = {k: np.swapaxes(x, 0, 1)[None] for k, x in zip(names, steps, strict=True)}
    batch = blank._replace(**columns, valid=np.ones((1, 1, 5), bool))
    known = take(policy.after_episodes(repeat(params, 1), batch), 0)["context_evidence"]
    np.testing.assert_allclose(state[0, :12], known.ravel(), 1e-4)


def test_no_evidence_outlasts_four_times_the_memory():
    """The old steps are as sure and extreme as a network can make them, and the new are not."""
    encoder = ContextEncoder(make_spec(), 1, (), memory=10)
    params = encoder.init(np.random.default_rng(0)) | {"context_scale": np.ones(9, np.float32)}
    weight, bias = encoder.network.names
    params |= {weight: 100 * np.eye(9, 2, dtype=np.float32), bias: np.zeros(2, np.float32)}
    old, new = encoder.evidence(params, np.pad([[10, 10], [-0.01, -10]], [(0, 0), (0, 7)]))
    fading = encoder.retention ** np.arange(1000)
    assert encoder.code(fading.sum() * old) > 0.9
    assert encoder.code(fading[40:].sum() * old + fading[:40].sum() * new) < -0.3
