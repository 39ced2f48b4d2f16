"""How a policy fares when its task changes within an episode."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from meta_mb.core import UserError
from meta_mb.core.arrays import as_json, repeat
from meta_mb.core.seeds import stream
from meta_mb.environments.environment import Environment
from meta_mb.environments.shortened import shortened
from meta_mb.environments.trials import Trials
from meta_mb.evaluation.runner import PolicyRunner
from meta_mb.samplers.sampler import Sampler

_PAIRS_AT_ONCE = 10


def around_change(
    runner: PolicyRunner, env: Environment, pairs: Sequence[Any], episodes: int
) -> dict[str, Any]:
    """The result of `evaluate`, with the mean reward of each step. An ended episode earns 0."""
    step = runner.options.change_at or 0
    if step >= env.spec.horizon:
        raise UserError(f"--change-at must be below the episodes' {env.spec.horizon} steps")
    changed = _rewards(runner, env, pairs, episodes)
    unchanged = _rewards(runner, env, [[second, second] for _, second in pairs], episodes)
    length, returns = max(changed.shape[-1], unchanged.shape[-1]), changed.sum(axis=-1)
    curves = {"rewards_by_step": changed, "rewards_without_change": unchanged}
    return {
        "mean_return": float(returns.mean()),
        "returns": returns.T.ravel().tolist(),
        "tasks": as_json(pairs),
        "returns_by_task": returns.mean(axis=1, keepdims=True).tolist(),
        "change_at": step,
        **{k: _padded(x, length).mean(axis=(0, 1)).tolist() for k, x in curves.items()},
    }


def _rewards(
    runner: PolicyRunner, env: Environment, pairs: Sequence[Any], episodes: int
) -> np.ndarray:
    """As `[pair, episode, step]`. Each call has the same resets."""
    limited, rng = (
        shortened(env, runner.limits(env, True)[0]),
        stream(runner.options.seed, "change"),
    )
    seen = Trials(limited, 1) if runner.contents.adaptation == "memory" else limited
    sampler, parts = Sampler(seen, runner.trained.policy, scores=True), []
    for first in range(0, len(pairs), _PAIRS_AT_ONCE):
        tasks = pairs[first : first + _PAIRS_AT_ONCE]
        params = repeat(runner.trained.params, len(tasks))
        batch = sampler.sample(params, tasks, episodes, rng, not runner.options.stochastic)
        parts.append(np.where(batch.valid, batch.rewards, 0).astype(float))
    return np.concatenate([_padded(x, max(x.shape[-1] for x in parts)) for x in parts])


def _padded(rewards: np.ndarray, length: int) -> np.ndarray:
    return np.pad(rewards, [(0, 0), (0, 0), (0, length - rewards.shape[-1])])
