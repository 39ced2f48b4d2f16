"""From a Gymnasium id or a factory to one environment."""

import contextlib
import functools
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import gymnasium as gym
import mujoco

import meta_mb_envs
from meta_mb.core import UserError
from meta_mb.core.errors import describe, suggest
from meta_mb.core.imports import import_module
from meta_mb.core.secrets import expanded, shown_cause
from meta_mb.environments import control_suite, games
from meta_mb.environments.old_api import CURE
from meta_mb.environments.time_limits import time_limit, with_horizon
from meta_mb.environments.variations import Variation

EnvFactory = Callable[..., gym.Env[Any, Any]]


def make_env(
    source: str | EnvFactory,
    kwargs: Mapping[str, Any],
    horizon: int | None = None,
    fallback_horizon: int | None = None,
    variation: Variation | None = None,
) -> gym.Env[Any, Any]:
    """Build one environment. A `horizon` replaces its time limit; the fallback fills a lack."""
    if variation:

        def plain(**more: Any) -> gym.Env[Any, Any]:
            if variation.preprocessing != "none":
                own = games.atari_arguments(source, variation.preprocessing, {**kwargs, **more})
                game = make_env(source, own)
                return with_horizon(games.preprocessed(game), horizon)
            return make_env(source, {**kwargs, **more}, horizon, fallback_horizon)

        return variation.built(like_factory(source, plain))
    kwargs = expanded(kwargs)
    if isinstance(source, str):
        options = {"disable_env_checker": True, **kwargs}
        source_name, build = source, lambda: gym.make(registered_id(source), **options)
    elif callable(source):
        source_name, build = "from the factory", lambda: source(**kwargs)
    else:
        raise UserError(
            "the environment must be a Gymnasium id or a function that builds one, such as "
            f"`lambda: MyEnv()`, not a {type(source).__name__}"
        )
    try:
        with _quiet_mujoco():
            env = build()
    except UserError:
        raise
    except SystemExit as error:
        if isinstance(error.code, int) and error.code > 128:  # a signal is ending the process
            raise
        raise UserError(
            f"cannot build the environment {source_name}: it called sys.exit({error.code!r})"
        ) from None
    except Exception as error:
        cure = f" {CURE}" if "gymnasium.Env" in str(error) else ""
        raise UserError(
            f"cannot build the environment {source_name}: {describe(error)}{cure}"
        ) from shown_cause(error)
    if not isinstance(env, gym.Env):
        cure = f". {CURE}" if hasattr(env, "step") and not isinstance(env, type) else ""
        raise UserError(
            f"the factory must return a gymnasium.Env, not a {type(env).__name__}{cure}"
        )
    return with_horizon(env, horizon or (None if time_limit(env) else fallback_horizon))


def like_factory(source: str | EnvFactory, build: EnvFactory) -> EnvFactory:
    """Gives `build` the signature of a factory, so that what may be randomised can be read off."""
    return functools.update_wrapper(build, source, (), ()) if callable(source) else build


def registered_id(name: str) -> str:
    """The id under which `name`, which may be `module:id`, is in Gymnasium's registry."""
    module, _, env_id = name.rpartition(":")
    if module:
        import_module(module)
    if is_suite := env_id.startswith(control_suite.NAMESPACE):
        control_suite.register()
    games.register(env_id)
    if env_id not in gym.registry:
        old = getattr(sys.modules.get("gym.envs.registration"), "registry", {})
        if env_id in getattr(old, "env_specs", old):
            raise UserError(f"{env_id} is registered with gym; use gymnasium.register. {CURE}")
        ours = (*meta_mb_envs.ENV_IDS, *meta_mb_envs.OTHER_IDS, *meta_mb_envs.FAMILY_IDS)
        meant = f"MetaMB/{env_id}" if f"MetaMB/{env_id}" in ours else env_id
        hint = suggest(meant, ours if "/" in meant and not is_suite else gym.registry)
        raise UserError(
            f"there is no environment {env_id}.{hint} `meta-mb list` shows ours; "
            "name your own as module:Name-v0."
        )
    return env_id


@contextlib.contextmanager
def _quiet_mujoco() -> Iterator[None]:
    """Turn MuJoCo's load-time warnings into Python's, so that it writes no MUJOCO_LOG.TXT."""

    def warn(message: str) -> None:
        if "deprecated" not in message:  # Gymnasium's own model files cause those
            warnings.warn(f"MuJoCo: {message}", stacklevel=2)

    previous = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(warn)
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(previous)
