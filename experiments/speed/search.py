"""EfficientZero's search with the default networks, and those networks alone."""

import timeit
from typing import Any

import numpy as np
import tensorflow as tf

import meta_mb
from meta_mb.core.arrays import Array, Params

_BATCH = 256


def measure() -> dict[str, Any]:
    tasks = {"continuous": "Pendulum-v1", "discrete": "CartPole-v1"}
    return {f"{kind}_{k}": x for kind, task in tasks.items() for k, x in _measure(task).items()}


def _measure(task: str) -> dict[str, float]:
    rng = np.random.default_rng(0)
    with meta_mb.Environment(task) as env:
        policy: Any = meta_mb.EfficientZeroTrainer(env).policy
    params, count = policy.init(rng), policy.tree.simulations
    # A new agent's values are all equal, which would keep its trees shallow.
    params |= {k: x for network in policy.zero_initialized for k, x in network.init(rng).items()}
    frames = rng.standard_normal((_BATCH, policy.spec.observation_size), np.float32)
    noise = policy.noise((_BATCH,), rng)
    draws = rng.standard_normal((_BATCH, policy.branches, policy.spec.action_width), np.float32)

    @tf.function(jit_compile=True, autograph=False)
    def networks(params: Params, frames: Array, draws: Array) -> Any:
        """As many expansions, with every output used."""

        def expand(number: Array, state: Array, action: Array, total: Array) -> Any:
            node = policy.expand(params, state, action, draws)
            total += node.reward + node.value + node.logits[:, 0]
            return number + 1, node.state, node.actions[:, -1], total

        first = 0, policy.represent(params, frames), draws[:, 0], tf.zeros(_BATCH)
        return tf.while_loop(lambda number, *_: number < count, expand, first)[-1]

    calls = lambda: policy.search(params, frames, noise), lambda: networks(params, frames, draws)
    rounds = [[timeit.timeit(call, number=5) / 5 for call in calls] for _ in range(10)]
    whole, part = np.median(rounds[1:], axis=0).tolist()  # the first round compiles
    return {"simulations_per_second": _BATCH * count / whole, "share_in_networks": part / whole}
