"""MuZero's MCTS (Schrittwieser et al. 2020): PUCT at every node, and visit counts as the policy."""

from typing import Any

import tensorflow as tf

from meta_mb.core.arrays import Array
from meta_mb.methods.efficientzero.config import PUCTSettings
from meta_mb.methods.efficientzero.mcts import MCTS, Node, SearchResult, Trees

_C_BASE = 19652.0
_MASKED = -100.0  # noise below this stands for an action mask


class PUCT(MCTS):
    """Selects argmax Q + P·√N/(1 + n)·(c₁ + ln((N + c₂ + 1)/c₂)), with Q min-max normalised."""

    _settings: PUCTSettings

    def __call__(self, root: Node, gumbel: Array, dirichlet: Array) -> SearchResult:
        """An action is drawn in proportion to its visits^(1/T), given `gumbel` noise times T.

        `dirichlet` is noise on the root's prior, or zeros for none.
        """
        actions, fraction = root.logits.shape[1], self._settings.dirichlet_fraction
        kept = 1 - fraction * tf.reduce_sum(dirichlet, -1, keepdims=True)
        logits = tf.math.log(kept * tf.nn.softmax(root.logits) + fraction * dirichlet + 1e-30)
        barred = tf.where(gumbel < _MASKED, -1e30, 0.0)

        def at_root(trees: Trees, number: Any) -> Array:
            scores = self.scores(trees, root, root.value, logits, trees.children[:, :actions])
            return tf.argmax(scores + barred, -1, tf.int32)

        trees = self.grown(root, at_root)
        visits, q = self.edges(trees, trees.children[:, :actions])
        # Values break ties between equal counts.
        merit = tf.math.log(visits) + 1e-3 * q / self.value_range(trees, root)[1][:, None]
        choice = tf.argmax(merit + gumbel, -1, tf.int32)
        policy = visits / tf.reduce_sum(visits, -1, keepdims=True)
        return SearchResult(choice, policy, self.root_value(trees, root), visits)

    def scores(
        self, trees: Trees, root: Node, value: Array, logits: Array, children: Array
    ) -> Array:
        (visits, q), (least, spread) = self.edges(trees, children), self.value_range(trees, root)
        parent = 1 + tf.reduce_sum(visits, -1, keepdims=True)
        weight = self._settings.pb_c_init + tf.math.log((parent + _C_BASE + 1) / _C_BASE)
        bonus = tf.nn.softmax(logits) * tf.sqrt(parent) / (1 + visits) * weight
        return tf.where(visits > 0, (q - least[:, None]) / spread[:, None], 0.0) + bonus
