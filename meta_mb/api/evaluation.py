"""Scoring a snapshot on fresh episodes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from meta_mb.api.loading import TrainedPolicy, load_policy
from meta_mb.api.training import environment_of
from meta_mb.core.arrays import repeat
from meta_mb.core.seeds import stream
from meta_mb.core.settings import RunSettings, Section, setting
from meta_mb.environments import EnvFactory, Environment
from meta_mb.runs.files import PathLike
from meta_mb.samplers import Sampler

_EPISODES_AT_ONCE = 100


@dataclass(frozen=True)
class Trial(Section):
    """How a trained policy is tried out."""

    episodes: int | None = setting(None, "episodes to run", least=1)
    seed: int = setting(0, "seed of the episodes", least=0)
    stochastic: bool = setting(False, "act with exploration noise")


def evaluate(
    snapshot: PathLike | TrainedPolicy,
    episodes: int | None = None,
    *,
    seed: int = 0,
    horizon: int | None = None,
    env: str | EnvFactory | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    stochastic: bool = False,
) -> dict[str, Any]:
    """Run a policy, and return `mean_return` and the list of `returns`.

    Args:
        snapshot: A snapshot file, a run folder, or what `load_policy` gave.
        episodes: By default 100, or 20 if they are 1000 steps or longer.
        horizon: Steps in an episode; by default the run's.
        env: In place of the run's environment.
        env_kwargs: In place of the run's arguments for it.
        stochastic: Act with exploration noise.
    """
    trial, trained = Trial(episodes, seed, stochastic), as_trained(snapshot)
    with open_environment(trained, env, env_kwargs, horizon) as environment:
        episodes = trial.episodes or (100 if environment.spec.horizon < 1000 else 20)
        returns = run_episodes(trained, environment, trial, episodes)
    return {"mean_return": float(np.mean(returns)), "returns": returns}


def as_trained(snapshot: PathLike | TrainedPolicy) -> TrainedPolicy:
    return snapshot if isinstance(snapshot, TrainedPolicy) else load_policy(snapshot)


def environment_settings(
    trained: TrainedPolicy,
    env: str | EnvFactory | None,
    env_kwargs: Mapping[str, Any] | None,
    horizon: int | None,
) -> tuple[str | EnvFactory, RunSettings]:
    """The run's environment and its settings, with the user's changes."""
    stored = trained.record.settings
    if env_kwargs is None:
        same_env = env is None or stored["env"] == (env if isinstance(env, str) else None)
        env_kwargs = stored["env_kwargs"] if same_env else {}
    changes = {
        "env_kwargs": env_kwargs,
        "horizon": stored["horizon"] if horizon is None else horizon,
    }
    settings = RunSettings(env_instances=stored["env_instances"]).merged(changes)
    return env or environment_of(trained.record), settings


def open_environment(
    trained: TrainedPolicy,
    env: str | EnvFactory | None,
    env_kwargs: Mapping[str, Any] | None,
    horizon: int | None,
) -> Environment:
    source, settings = environment_settings(trained, env, env_kwargs, horizon)
    return Environment(source, settings.env_kwargs, settings.horizon, settings.env_instances)


def run_episodes(
    trained: TrainedPolicy, env: Environment, trial: Trial, episodes: int
) -> list[float]:
    """The returns of fresh episodes."""
    trained.policy.spec.check_matches(env.spec)
    sampler, rng = Sampler(env, trained.policy), stream(trial.seed, "evaluate")
    returns: list[float] = []
    while missing := min(episodes - len(returns), _EPISODES_AT_ONCE):
        batch = sampler.sample(repeat(trained.params, 1), 1, missing, rng, not trial.stochastic)
        returns += batch.episode_returns().ravel().tolist()
    return returns
