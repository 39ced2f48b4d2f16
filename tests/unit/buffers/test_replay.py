"""Replay buffers, n-step transitions and SAC's targets."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meta_mb import SAC, GaussianMLPPolicy, Trajectories
from meta_mb.buffers.replay import PrioritizedReplayBuffer, ReplayBuffer, n_step_transitions
from meta_mb.buffers.sum_tree import SumTree
from meta_mb.methods.sac.config import SACRunSettings
from support import make_spec


def counting(terminated, truncated):
    """One row in which the observation counts from 0 and the rewards are 1, 2, 4, ..."""
    obs = np.arange(len(terminated), dtype=float)[None, None, :, None]
    flags = (np.array([[x]], bool) for x in (terminated, truncated, [1] * len(terminated)))
    return Trajectories(obs, obs, 2 ** obs[..., 0], obs + 1, *flags, {})


@pytest.mark.parametrize(("terminated", "truncated", "alive"), [(1, 0, 0), (0, 1, 1), (1, 1, 0)])
def test_n_step_transitions_worked_out_by_hand(terminated, truncated, alive):
    batch = counting([0, 0, 0, terminated, 0, 0], [0, 0, 0, truncated, 0, 0])
    rows = n_step_transitions(batch, 3, 0.5)
    assert rows["rewards"].tolist() == [3, 6, 8, 8, 32, 32]
    assert rows["next_observations"][:, 0].tolist() == [3, 4, 4, 4, 6, 6]
    assert rows["discounts"].tolist() == [1 / 8, alive / 8, alive / 4, alive / 2, 1 / 4, 1 / 2]
    assert n_step_transitions(batch, 1, 0.5)["rewards"].tolist() == [1, 2, 4, 8, 16, 32]


def test_td_targets_worked_out_by_hand(rng):
    settings = SACRunSettings().merged({"algo": {"temperature": 0.5}})
    algo = SAC(GaussianMLPPolicy(make_spec(actions=1), settings.policy), settings.algo)
    params = {k: 0 * x if k[-2] == "w" else x for k, x in algo.first_params(rng).items()}
    targets = {"critic1_b2": np.float32([7]), "critic2_b2": np.float32([3])}
    batch = {
        "next_observations": np.zeros((2, 3), np.float32),
        "rewards": np.float32([4, 4]),
        "discounts": np.float32([0.9, 0]),
    }
    # The action is tanh(0), whose density is that of a unit Gaussian at its mean.
    soft_value = 3 + 0.5 * 0.5 * np.log(2 * np.pi)
    wanted = algo.td_targets(
        params | {"reward_scale": np.float32([2])}, targets, batch, np.zeros((2, 1), np.float32)
    )
    np.testing.assert_allclose(wanted, [2 + 0.9 * soft_value, 2], rtol=1e-5)


def test_sac_finds_a_bandits_best_action_at_the_target_entropy(rng):
    small = {"hidden_sizes": [32]}
    settings = SACRunSettings().merged({"policy": small, "algo": small | {"learning_rate": 0.01}})
    policy = GaussianMLPPolicy(make_spec(actions=1), settings.policy)
    algo = SAC(policy, settings.algo)
    actions, ones = np.float32(rng.uniform(-1, 1, (200, 64, 1))), np.ones((200, 64), np.float32)
    obs = np.ones((200, 64, 3), np.float32)
    batch = {
        "observations": obs,
        "next_observations": obs,
        "actions": actions,
        "discounts": 0 * ones,
    }
    # Rewards with no weight must not count, however wrong they are.
    counted = np.float32(np.arange(64) % 2 * ones)
    batch |= {
        "rewards": np.where(counted, -5 * (actions[..., 0] - 0.4) ** 2, 9 * actions[..., 0]),
        "weights": counted,
        "reward_scale": np.float32(1),
    }
    params = algo.first_params(rng)
    state = algo.init(params)
    for _ in range(8):
        params, state, metrics, errors, _ = algo.update(params, state, batch, rng)
    assert policy.act(params, obs[0, :1], 0)[0][0, 0] == pytest.approx(0.4, abs=0.1)
    assert metrics["Entropy"] == pytest.approx(-1, abs=0.25)
    assert errors[:, 1::2].mean() < 0.2 < 2 < errors[:, ::2].mean()


@given(st.lists(st.integers(0, 5), min_size=1, max_size=20).filter(any))
def test_the_sum_tree_deals_out_shares_by_weight(weights):
    tree, total = SumTree(len(weights)), sum(weights)
    tree.set(np.arange(len(weights)), 9.0)
    tree.set(np.arange(len(weights)), np.array(weights, float))
    found = tree.find((np.arange(total) + 0.5) / total)
    assert np.bincount(found, minlength=len(weights)).tolist() == weights
    assert all(weights[index] for index in tree.find(np.array([0.0, 1.0])))


def test_uniform_replay_draws_only_the_newest_rows_and_all_alike(rng):
    replay = ReplayBuffer(4)
    replay.add({"x": np.arange(3)})
    assert set(replay.draw((5, 20), rng)[1]["x"].ravel()) == {0, 1, 2}
    replay.add({"x": np.arange(3, 6)})
    drawn = replay.draw((100, 100), rng)[1]["x"].ravel()
    np.testing.assert_allclose(np.bincount(drawn) / 1e4, [0, 0, 0.25, 0.25, 0.25, 0.25], atol=0.02)


def test_priorities_set_the_chances_and_the_weights_undo_them(rng):
    replay = PrioritizedReplayBuffer(5, power=0.5, correction=1)
    replay.add({"x": np.arange(3)})
    replay.update_priorities(np.arange(3), np.array([1.0, 4, 9]))
    replay.add({"x": np.array([3])})  # new, so it gets the highest priority
    restored = PrioritizedReplayBuffer(5, power=0.5, correction=1)
    restored.restore(replay.state())
    rows = restored.draw((100, 90), rng)[1]
    drawn = rows["x"].ravel()
    np.testing.assert_allclose(np.bincount(drawn) / 1000, [1, 2, 3, 3], atol=0.05)
    np.testing.assert_allclose(np.bincount(drawn, rows["weights"].ravel()), 1000, rtol=0.05)
