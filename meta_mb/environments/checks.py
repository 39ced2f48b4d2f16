"""Trying an environment with random actions, to find what would spoil training."""

import copy
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import gymnasium as gym
import numpy as np

from meta_mb.core import EnvSpec, MetaMBError
from meta_mb.core.arrays import as_json
from meta_mb.core.errors import describe
from meta_mb.core.rules import disagreement
from meta_mb.core.trajectories import STEP_COLUMNS
from meta_mb.environments.family import TaskFamily
from meta_mb.environments.gym_batch import as_given, forbidden_options, parts_of
from meta_mb.environments.history_length import find_history

_STEPS, _REPEATED_STEPS, _TASKS = 600, 30, 5


class Finding(NamedTuple):
    """A `problem` stops or spoils training. With a `warning`, training works."""

    topic: str
    level: Literal["ok", "warning", "problem"]
    message: str
    length: int | None = None  # of the history


class _Episode(NamedTuple):
    """Observations as vectors, from the reset's on; and the objects that they came as."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    given: list[Any]
    strays: list[Any]

    def is_like(self, other: "_Episode") -> bool:
        return all(np.array_equal(a, b) for a, b in zip(self[:4], other[:4], strict=True))


def probe(env: gym.Env[Any, Any], spec: EnvSpec) -> Iterator[Finding]:
    """What some short episodes on this one copy show."""
    topic = "steps"
    try:
        episodes: list[_Episode] = []
        while (left := _STEPS - sum(len(x.rewards) for x in episodes)) > 0:
            episodes.append(_run(env, spec, len(episodes), min(left, _STEPS // 3)))
        yield (first := _steps(episodes))
        if first.level == "problem":
            return
        yield _arrays(episodes[0], spec)
        if not spec.images:
            yield _history(episodes, spec)
        topic = "seeding"
        yield _seeding(env, spec)
        for topic in ("reward", "terminated"):
            yield _rule(topic, episodes, spec)
        topic = "tasks"
        yield _tasks(env, spec)
    except Exception as error:
        cause = str(error) if isinstance(error, MetaMBError) else f"it raised {describe(error)}"
        yield Finding(topic, "problem", cause)


def _run(env: gym.Env[Any, Any], spec: EnvSpec, seed: int, steps: int) -> _Episode:
    rng, given, vectors, strays = np.random.default_rng(seed), [], [], []

    def see(obs: Any) -> None:
        given.append(obs)
        vectors.append(spec.flatten(obs).reshape(spec.observation_size))
        if not _contains(env.observation_space, obs):
            strays.append(copy.deepcopy(obs))

    obs, info = parts_of(env.reset(seed=seed), "reset")
    see(obs)
    taken = []
    for _ in range(steps):
        action = spec.random_actions((), rng, forbidden_options(env, info, spec))
        [given_action] = as_given(action[None], env.action_space, spec)
        obs, reward, terminated, truncated, info = parts_of(env.step(given_action), "step")
        see(obs)
        taken.append((action, np.asarray(reward, float).item(), bool(terminated)))
        if terminated or truncated:
            break
    actions, rewards, ends = map(np.array, zip(*taken, strict=True))
    return _Episode(np.array(vectors), actions, rewards, ends, given, strays)


def _contains(space: gym.Space[Any], obs: Any) -> bool:
    """A `Box` takes numbers of any precision."""
    return space.contains(
        np.asarray(obs, space.dtype) if isinstance(space, gym.spaces.Box) else obs
    )


def _steps(episodes: list[_Episode]) -> Finding:
    for name in ("observations", "rewards"):
        if not all(np.isfinite(getattr(x, name)).all() for x in episodes):
            return Finding("steps", "problem", f"its {name} hold NaN or infinity")
    if strays := [obs for x in episodes for obs in x.strays]:
        example = " ".join(str(strays[0]).split())[:80]
        return Finding("steps", "warning", f"observations leave their space, such as {example}")
    if np.ptp(np.concatenate([x.rewards for x in episodes])) == 0 and not any(
        x.terminated.any() for x in episodes
    ):
        return Finding(
            "steps", "warning", "random actions never changed the reward; learning is slow"
        )
    return Finding("steps", "ok", f"{_STEPS} random steps gave finite values within the spaces")


def _arrays(episode: _Episode, spec: EnvSpec) -> Finding:
    later = np.array([spec.flatten(obs).ravel() for obs in episode.given])
    if np.array_equal(later, episode.observations, equal_nan=True):
        return Finding("arrays", "ok", "an observation stays as it was when it was returned")
    return Finding(
        "arrays",
        "warning",
        "the observation's array is reused: later steps overwrite it. meta-mb copies it, but "
        "other code may not; return a copy",
    )


def _history(episodes: list[_Episode], spec: EnvSpec) -> Finding:
    def columns(x: _Episode) -> tuple[np.ndarray, ...]:
        is_last = np.arange(len(x.rewards))[::-1] == 0
        return x.observations[:-1], x.actions, x.rewards, x.observations[1:], x.terminated, is_last

    joined = map(np.concatenate, zip(*map(columns, episodes), strict=True))
    length, reason = find_history(dict(zip(STEP_COLUMNS, joined, strict=True)), spec)
    return Finding("history", "ok", f"a run would choose --history {length}: {reason}", length)


def _seeding(env: gym.Env[Any, Any], spec: EnvSpec) -> Finding:
    first, _, again = (_run(env, spec, seed, _REPEATED_STEPS) for seed in (1, 2, 1))
    if first.is_like(again):
        return Finding("seeding", "ok", "equal seeds and actions give equal episodes")
    return Finding(
        "seeding",
        "warning",
        "equal seeds and actions give different episodes, so runs will not repeat. In a simulator, "
        "call super().reset(seed=seed) and draw from self.np_random",
    )


def _rule(name: str, episodes: list[_Episode], spec: EnvSpec) -> Finding:
    if (rule := getattr(spec, name)) is None or rule.is_estimate:
        return Finding(name, "ok", f"no {name}(obs, action, next_obs, xp); a model will learn it")
    parts = [(x.observations[:-1], x.actions, x.observations[1:]) for x in episodes]
    real = np.concatenate([x.rewards if name == "reward" else x.terminated for x in episodes])
    if miss := disagreement(rule, [*map(np.concatenate, zip(*parts, strict=True))], real):
        message = f"{name}() disagrees with step(), so a model will learn it instead: {miss}"
        return Finding(name, "problem", message)
    untried = ", but no episode ended" * (name == "terminated" and not real.any())
    return Finding(name, "ok", f"{name}() agrees with step() on {len(real)} transitions{untried}")


def _tasks(env: gym.Env[Any, Any], spec: EnvSpec) -> Finding:
    if not any(map(env.has_wrapper_attr, ("sample_tasks", "set_task"))):
        return Finding("tasks", "ok", "it is a single task, not a family")
    family, episodes = TaskFamily(env), []
    tasks = family.sample(4 * _TASKS, np.random.default_rng(0))
    distinct = list({repr(as_json(task)): task for task in tasks}.values())[:_TASKS]
    if len(distinct) == 1:
        return Finding("tasks", "problem", f"sample_tasks() gave the same task {len(tasks)} times")
    for task in distinct:
        family.check([task])
        before = as_json(env.get_wrapper_attr("get_task")())
        episodes.append(_run(env, spec, 0, _STEPS // 3))
        if as_json(env.get_wrapper_attr("get_task")()) != before:
            return Finding("tasks", "problem", "reset() changes the task; only set_task() may")
    if all(episodes[0].is_like(other) for other in episodes[1:]):
        return Finding(
            "tasks",
            "warning",
            f"{len(distinct)} tasks do not differ: equal actions gave equal observations and "
            "rewards. Unless rewards are sparse, step() does not see what set_task() sets",
        )
    return Finding("tasks", "ok", "equal actions lead to different episodes in different tasks")
