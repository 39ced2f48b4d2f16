"""Gumbel MCTS (Danihelka et al. 2022): sequential halving at the root, and completed Q-values."""

import math

import tensorflow as tf

from meta_mb.core.arrays import Array
from meta_mb.methods.efficientzero.config import MCTSSettings
from meta_mb.methods.efficientzero.mcts import MCTS, Node, SearchResult, Trees


def halving_schedule(actions: int, simulations: int) -> list[int]:
    """Sequential halving: for each simulation, the visit count of the root action it takes.

    Each phase splits its part of the simulations among the better half of the last's actions.
    """
    phases, schedule, done = max(1, math.ceil(math.log2(actions))), list[int](), 0
    while len(schedule) < simulations:
        for _ in range(max(1, simulations // (phases * actions))):
            schedule, done = schedule + [done] * actions, done + 1
        actions = min(actions, max(2, actions // 2))
    return schedule[:simulations]


class GumbelMCTS(MCTS):
    _settings: MCTSSettings

    def __call__(self, root: Node, gumbel: Array) -> SearchResult:
        """`gumbel` is noise on the root's logits. With zeros, the search is deterministic."""
        count, (_, actions) = self._settings.simulations, root.logits.shape
        schedule = halving_schedule(min(actions, self._settings.candidates), count)

        def at_root(trees: Trees, due_visits: Array | None) -> tuple[Array, Array, Array]:
            logits, visits = self._improved(
                trees, root, root.value, root.logits, trees.children[:, :actions]
            )
            if due_visits is None:
                due_visits = tf.reduce_max(visits, -1, keepdims=True)
            scores = tf.where(visits == due_visits, gumbel + logits, -math.inf)
            return tf.argmax(scores, -1, tf.int32), logits, visits

        due = tf.constant(schedule, tf.float32)
        trees = self.grown(root, lambda trees, number: at_root(trees, due[number - 1])[0])
        choice, logits, visits = at_root(trees, None)
        return SearchResult(choice, tf.nn.softmax(logits), self.root_value(trees, root), visits)

    def scores(
        self, trees: Trees, root: Node, value: Array, logits: Array, children: Array
    ) -> Array:
        """Visits come to follow the improved policy, as the action that lags most is taken."""
        logits, visits = self._improved(trees, root, value, logits, children)
        return tf.nn.softmax(logits) - visits / (1 + tf.reduce_sum(visits, -1, keepdims=True))

    def _improved(
        self, trees: Trees, root: Node, value: Array, logits: Array, children: Array
    ) -> tuple[Array, Array]:
        """logits + σ(q) of one node in each tree, and its actions' visits.

        Completed Q-values: an unvisited action's q is a mix of the node's own value and the visited
        actions' q.
        """
        visits, q = self.edges(trees, children)
        probs = tf.nn.softmax(tf.where(visits > 0, logits, -1e9))
        count = tf.reduce_sum(visits, -1)
        mixed = (value + count * tf.reduce_sum(probs * q, -1)) / (1 + count)
        weight = self._settings.visit_offset + tf.reduce_max(visits, -1)
        weight *= self._settings.value_scale / self.value_range(trees, root)[1]
        return logits + weight[:, None] * tf.where(visits > 0, q - mixed[:, None], 0.0), visits
