"""Monte Carlo tree search (MCTS) in many trees at once, for compiled code.

Node 0 is the root, and simulation n adds node n. A node keeps the statistics of the edge that
leads to it. Nothing is scattered: a node also keeps, for each node above it, the rewards and the
discount on the way down from there, so that backing a value up is one sum over arrays.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from meta_mb.core.arrays import Array
from meta_mb.methods.efficientzero.config import TreeSettings

_MIN_RANGE = 0.01  # min-max normalisation does not blow up differences far below it


class Node(NamedTuple):
    """One node of each tree: `[tree, ...]` arrays.

    Attributes:
        reward: On the way here.
        logits: Of the prior over the `actions`, which are `[tree, action, width]`.
    """

    state: Array
    reward: Array
    value: Array
    logits: Array
    actions: Array


class SearchResult(NamedTuple):
    """The number of the best root action, the improved policy, the root's value, the visits."""

    choice: Array
    policy: Array
    value: Array
    visits: Array


class Trees(NamedTuple):
    children: Array  # [tree, edge]: the root's edges, then each other node's; 0 if untried
    visits: Array  # [tree, node]
    totals: Array  # [tree, node]: the sum of those visits' returns
    priors: Array  # [node, tree, 1 + action]: the value and the logits
    paths: Array  # [node, tree, ·]: the state, the actions, and the rewards and discounts


class MCTS(ABC):
    """Searches a model: `expand(state, action)` gives a `Node` with `branches` actions."""

    def __init__(
        self,
        expand: Callable[[Array, Array], Node],
        branches: int,
        settings: TreeSettings,
        discount: float,
    ) -> None:
        self._expand, self._branches = expand, branches
        self._settings, self._discount = settings, discount

    @abstractmethod
    def scores(
        self, trees: Trees, root: Node, value: Array, logits: Array, children: Array
    ) -> Array:
        """Of the actions of one node in each tree, below the root. The highest is selected."""

    def grown(self, root: Node, at_root: Callable[[Trees, Array], Array]) -> Trees:
        """After all simulations. `at_root` picks the first action of each, given its number."""

        def simulate(number: Array, trees: Trees) -> Any:
            leaf = self._select(trees, root, at_root(trees, number))
            return number + 1, self._expand_and_back_up(trees, root, number, *leaf)

        count = self._settings.simulations
        return tf.while_loop(lambda n, _: n <= count, simulate, (1, self._initial(root)))[1]

    def edges(self, trees: Trees, children: Array) -> tuple[Array, Array]:
        """Their visits, and their mean returns."""
        visits = tf.gather(trees.visits, children, batch_dims=1)
        return visits, tf.gather(trees.totals, children, batch_dims=1) / tf.maximum(visits, 1)

    def root_value(self, trees: Trees, root: Node) -> Array:
        totals = tf.gather(trees.totals, trees.children[:, : root.logits.shape[1]], batch_dims=1)
        return (root.value + tf.reduce_sum(totals, -1)) / (1 + self._settings.simulations)

    def value_range(self, trees: Trees, root: Node) -> tuple[Array, Array]:
        """The least value in each tree, and how far the largest is from it."""
        values = tf.where(trees.visits > 0, trees.totals / trees.visits, root.value[:, None])
        least = tf.reduce_min(values, -1)
        return least, tf.maximum(tf.reduce_max(values, -1) - least, _MIN_RANGE)

    def _initial(self, root: Node) -> Trees:
        (size, actions, width), nodes = root.actions.shape, self._settings.simulations + 1
        rest = self._branches * width + 2 * nodes
        return Trees(
            tf.zeros([size, actions + (nodes - 1) * self._branches], tf.int32),
            tf.zeros([size, nodes]),
            tf.zeros([size, nodes]),
            tf.zeros([nodes, size, 1 + self._branches]),
            tf.pad(root.state[None], [[0, nodes - 1], [0, 0], [0, rest]]),
        )

    def _select(self, trees: Trees, root: Node, pick: Array) -> tuple[Array, Array]:
        """Selection, from the root's `pick` to an untried edge: its node, and its number there."""

        def deeper(node: Array, pick: Array, child: Array) -> Any:
            goes_on, prior = child > 0, _rows(trees.priors, child)
            edges = self._edge(root, tf.maximum(child, 1), 0)[:, None] + tf.range(self._branches)
            children = tf.gather(trees.children, edges, batch_dims=1)
            scores = self.scores(trees, root, prior[:, 0], prior[:, 1:], children)
            best = tf.argmax(scores, -1, tf.int32)
            next_child = tf.where(goes_on, tf.gather(children, best, batch_dims=1), 0)
            return tf.where(goes_on, child, node), tf.where(goes_on, best, pick), next_child

        first = tf.zeros_like(pick), pick, tf.gather(trees.children, pick, batch_dims=1)
        return tf.while_loop(lambda *x: tf.reduce_any(x[-1] > 0), deeper, first)[:2]

    def _edge(self, root: Node, node: Array, pick: Array) -> Array:
        return pick + tf.where(node > 0, root.logits.shape[1] + (node - 1) * self._branches, 0)

    def _expand_and_back_up(
        self, trees: Trees, root: Node, number: Array, parent: Array, pick: Array
    ) -> Trees:
        """Expansion and backup: the trees with a new node below each `parent`."""
        (size, _, width), nodes = root.actions.shape, trees.visits.shape[1]
        sizes = [-1, self._branches * width, nodes, nodes]
        state, actions, rewards, discounts = tf.split(_rows(trees.paths, parent), sizes, -1)
        actions = tf.reshape(actions, [size, self._branches, width])
        at_root, below = (
            tf.gather(x, tf.minimum(pick, x.shape[1] - 1), batch_dims=1)
            for x in (root.actions, actions)
        )
        new = self._expand(state, tf.where(parent[:, None] > 0, below, at_root))
        discounts += tf.one_hot(number, nodes)
        above = tf.cast(discounts > 0, tf.float32)
        rewards += discounts * new.reward[:, None]
        discounts = tf.maximum(discounts * self._discount, 1e-30 * above)
        is_edge = tf.range(trees.children.shape[1]) == self._edge(root, parent, pick)[:, None]
        path = [new.state, tf.reshape(new.actions, [size, -1]), rewards, discounts]
        return Trees(
            tf.where(is_edge, number, trees.children),
            trees.visits + above,
            trees.totals + rewards + discounts * new.value[:, None],
            _with_node(trees.priors, number, [new.value[:, None], new.logits]),
            _with_node(trees.paths, number, path),
        )


def _rows(table: Array, nodes: Array) -> Array:
    """One node of each tree, from a `[node, tree, ·]` table."""
    _, size, width = table.shape
    return tf.gather(tf.reshape(table, [-1, width]), nodes * size + tf.range(size))


def _with_node(table: Array, number: Array, columns: list[Array]) -> Array:
    return tf.tensor_scatter_nd_update(table, [[number]], tf.concat(columns, -1)[None])
