"""Gumbel search in known models, apart from any learning."""

import numpy as np
import pytest
import tensorflow as tf

from meta_mb.methods.efficientzero.config import MCTSSettings, PUCTSettings
from meta_mb.methods.efficientzero.gumbel import GumbelMCTS, halving_schedule
from meta_mb.methods.efficientzero.mcts import Node
from meta_mb.methods.efficientzero.puct import PUCT


class Table:
    """A model with numbered states, given as tables over `[state, action]`."""

    def __init__(self, following, rewards, values, logits):
        self.following, self.rewards = np.int32(following), np.float32(rewards)
        self.values, self.logits = np.float32(values), np.float32(logits)

    def node(self, states, rewards):
        choices = tf.eye(self.logits.shape[1], batch_shape=states.shape)
        values, logits = (tf.gather(x, states) for x in (self.values, self.logits))
        return Node(tf.cast(states, tf.float32)[:, None], rewards, values, logits, choices)

    def expand(self, state, action):
        pairs = tf.stack([tf.cast(state[:, 0], tf.int32), tf.argmax(action, -1, tf.int32)], -1)
        return self.node(tf.gather_nd(self.following, pairs), tf.gather_nd(self.rewards, pairs))

    def search(self, starts, gumbel, discount=0.9, **settings):
        search = GumbelMCTS(self.expand, self.logits.shape[1], MCTSSettings(**settings), discount)
        run = tf.function(search.__call__, autograph=False)
        found = run(self.node(tf.constant(starts, tf.int32), 0.0), tf.constant(gumbel, tf.float32))
        return tf.nest.map_structure(np.asarray, found)


@pytest.mark.parametrize(
    ("actions", "simulations", "wanted"),
    [
        (4, 16, [0] * 4 + [1] * 4 + [2, 2, 3, 3, 4, 4, 5, 5]),
        (8, 24, [0] * 8 + [1] * 4 + [2] * 4 + [3, 3, 4, 4, 5, 5, 6, 6]),
        (8, 3, [0, 0, 0]),
        (1, 3, [0, 1, 2]),
    ],
)
def test_the_schedule_halves_the_actions(actions, simulations, wanted):
    assert halving_schedule(actions, simulations) == wanted


def test_a_late_reward_wins_against_the_prior_and_an_early_one():
    """Action 0 pays 1 and ends all. Action 1 leads along a corridor, at whose end it pays 10."""
    corridor = Table(
        following=[[3, 1], [3, 2], [3, 3], [3, 3]],
        rewards=[[1, 0], [0, 0], [0, 10], [0, 0]],
        values=[0] * 4,
        logits=[[1, 0]] * 4,
    )
    shallow, deep = (corridor.search([0], [[0, 0]], simulations=n) for n in (2, 32))
    assert (shallow.choice, deep.choice) == (0, 1)
    assert shallow.value == pytest.approx(1 / 3)
    assert deep.policy.argmax() == 1


def test_visits_follow_the_schedule_among_the_priors_favourites():
    rewards = np.array([[3, 1, 4, 2, 8, 5, 7, 6, 99, 99]])
    bandit = Table(rewards * 0, rewards, [0], [[0] * 8 + [-1] * 2])
    found = bandit.search([0], np.zeros((1, 10)), discount=1e-6, simulations=24, candidates=8)
    assert found.visits.tolist() == [[1, 1, 1, 1, 7, 3, 7, 3, 0, 0]]
    assert found.choice == 4


def by_recursion(model, start, gumbel, simulations, discount=0.9):
    """The paper's algorithm on one tree, whose edges are named by their paths."""
    returns, actions = {}, range(len(gumbel))

    def softmax(x):
        return np.exp(x - np.logaddexp.reduce(x))

    def improved(path, state):
        seen = [returns.get((*path, a), []) for a in actions]
        visits, q = np.array([[len(x), np.mean(x or [0])] for x in seen]).T
        prior = softmax(model.logits[state]) * (visits > 0)
        tried = visits.sum() * prior @ q / (prior.sum() or 1)
        q = np.where(visits > 0, q, (model.values[state] + tried) / (1 + visits.sum()))
        spread = max(np.ptp([model.values[start], *map(np.mean, returns.values())]), 0.01)
        return model.logits[state] + (50 + visits.max()) * 0.1 * q / spread, visits

    def visit(path, state):
        following = model.following[state, path[-1]]
        later = model.values[following]
        if path in returns:
            logits, visits = improved(path, following)
            best = np.argmax(softmax(logits) - visits / (1 + visits.sum()))
            later = visit((*path, best), following)
        returns.setdefault(path, []).append(model.rewards[state, path[-1]] + discount * later)
        return returns[path][-1]

    for wanted in halving_schedule(len(gumbel), simulations):
        logits, visits = improved((), start)
        visit((np.argmax(np.where(visits == wanted, gumbel + logits, -np.inf)),), start)
    logits, visits = improved((), start)
    total = model.values[start] + sum(sum(returns[a,]) for a in actions)
    choice = np.argmax(np.where(visits == visits.max(), gumbel + logits, -np.inf))
    return choice, softmax(logits), total / (1 + simulations), visits


def test_many_trees_at_once_equal_each_searched_by_recursion(rng):
    shape = (12, 3)
    model = Table(rng.integers(12, size=shape), *(rng.normal(size=x) for x in (shape, 12, shape)))
    gumbel = rng.gumbel(size=shape)
    found = model.search(range(12), gumbel, simulations=20)
    for start in range(12):
        for ours, wanted in zip(found, by_recursion(model, start, gumbel[start], 20), strict=True):
            np.testing.assert_allclose(ours[start], wanted, atol=1e-4)


def test_puct_visits_as_a_plain_search_does():
    """In a tree whose first action pays, and whose later ones pay nothing."""
    rewards, priors = np.float32([0.2, 1, 0.5]), np.float32([0.6, 0.1, 0.3])

    def node(state, reward):
        zero = tf.zeros([1])
        return Node(state, reward + zero, zero, tf.math.log(priors)[None], tf.eye(3)[None])

    def expand(state, action):
        return node(tf.ones([1, 1]), (1 - state[:, 0]) * tf.reduce_sum(action * rewards, -1))

    dirichlet, visits = np.float32([0, 0, 1]), np.zeros(3)
    for _ in range(30):
        values = [0, *rewards[visits > 0]]
        q, parent = np.where(visits > 0, rewards / max(*values, 0.01), 0), 1 + visits.sum()
        weight = 1.25 + np.log((parent + 19653) / 19652)
        noisy = 0.75 * priors + 0.25 * dirichlet
        visits[np.argmax(q + noisy * np.sqrt(parent) / (1 + visits) * weight)] += 1
    search = PUCT(expand, 3, PUCTSettings(simulations=30), 0.9)
    found = search(node(tf.zeros([1, 1]), 0.0), tf.zeros([1, 3]), dirichlet[None])
    assert found.visits[0].numpy().tolist() == visits.tolist()
    assert int(found.choice[0]) == np.argmax(visits)
