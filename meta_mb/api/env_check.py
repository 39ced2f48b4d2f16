"""Checking an environment before training on it."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium as gym

from meta_mb.core import METHODS, EnvSpec, Method, UserError
from meta_mb.core.errors import describe
from meta_mb.core.images import image_notes
from meta_mb.core.registry import check_suits, recommended
from meta_mb.core.settings import RunSettings
from meta_mb.environments.checks import Finding, probe
from meta_mb.environments.environment import Environment
from meta_mb.environments.factory import EnvFactory, make_env
from meta_mb.environments.old_api import NamingOldAPI
from meta_mb.environments.time_limits import time_limit


def check_env(
    env: str | EnvFactory, env_kwargs: Mapping[str, Any] | None = None, horizon: int | None = None
) -> dict[str, Any]:
    """Build an environment once, take some hundred random steps in it, and say what was found.

    The result has `findings`, each with a `topic`, a `level` (`ok`, `warning` or `problem`) and a
    `message`; the `history` that a run would choose; the `methods` that can run; what some of them
    further need, under `needs`; those that are `refused`, each with its reason; and the
    `recommended` one's `method` and `reason`.
    """
    asked = RunSettings().merged({"env_kwargs": env_kwargs or {}, "horizon": horizon})
    built = make_env(env, asked.env_kwargs)
    limit = time_limit(built)
    horizon = asked.horizon or (limit.steps if limit else None)
    try:
        environment = Environment(lambda: built, {}, asked.horizon, 1)
    except UserError as error:
        return _result(
            [Finding("spaces", "problem", str(error))], dict.fromkeys(METHODS, "see spaces")
        )
    with environment:
        findings = [
            _spaces(built),
            *(Finding("images", "ok", x) for x in image_notes(environment.spec.images)),
            _time_limit(horizon, environment.spec.has_exact_horizon),
            *probe(NamingOldAPI(environment.first), environment.spec),
        ]
        if any(x.topic == "steps" and x.level == "problem" for x in findings):
            return _result(findings, dict.fromkeys(METHODS, "see steps"))
        findings += _compiling(environment)
        refused = dict(_refusals(environment))
    return _result(findings, refused, environment.spec)


def _result(
    findings: list[Finding], refused: dict[str, str], spec: EnvSpec | None = None
) -> dict[str, Any]:
    able = {name: x for name, x in METHODS.loadable() if name not in refused} if spec else {}
    best = recommended(spec, able) if spec else None
    return {
        "findings": [{"topic": x.topic, "level": x.level, "message": x.message} for x in findings],
        "history": next((x.length for x in findings if x.topic == "history"), None),
        "methods": [*able],
        "refused": refused,
        "needs": {name: method.needs for name, method in able.items() if method.needs},
        "recommended": best and {"method": best[0], "reason": best[1]},
    }


def _spaces(env: gym.Env[Any, Any]) -> Finding:
    def brief(space: gym.Space[Any]) -> str:
        return f"Box{space.shape}" if isinstance(space, gym.spaces.Box) else str(space)[:80]

    return Finding(
        "spaces",
        "ok",
        f"observations {brief(env.observation_space)}, actions {brief(env.action_space)}",
    )


def _time_limit(horizon: int | None, is_exact: bool) -> Finding:
    if horizon:
        return Finding(
            "time limit", "ok", f"{horizon} steps{' beneath its wrappers' * (not is_exact)}"
        )
    return Finding(
        "time limit",
        "ok",
        "none, so an episode lasts until the environment ends it. If it never does, scores are "
        "of cut episodes; --horizon sets a limit",
    )


def _compiling(env: Environment) -> list[Finding]:
    if not (env.spec.reward or env.spec.terminated):
        return []
    from meta_mb.dynamics.rules import compiled_rule  # this loads TensorFlow

    try:
        for name in ("reward", "terminated"):
            if rule := getattr(env.spec, name):
                compiled_rule(name, rule, env.spec)
    except UserError as error:
        return [Finding("compiling", "problem", f"{error} Until then, a model learns it.")]
    return [Finding("compiling", "ok", "its functions also work inside a model")]


def _refusals(env: Environment) -> Iterator[tuple[str, str]]:
    """Each method's trainer is built as for a run, so that this list cannot go out of date."""
    for name, method in METHODS.loadable():
        try:
            check_suits(name, env.spec)
            with warnings.catch_warnings(action="ignore"):
                wrapped = _as_for(method, env)
                method.trainer_class()(wrapped, method.defaults(wrapped.spec)).stages()
        except UserError as error:
            yield name, str(error)
        except Exception as error:  # another package's fault must not hide the other answers
            if name in METHODS.own:
                raise
            yield name, f"building its trainer raised {describe(error)}"


def _as_for(method: Method, env: Environment) -> Environment:
    """The one copy, in whatever the method wraps around it."""
    changes = {"horizon": env.spec.horizon, "env_instances": 1}
    return Environment.of(env.source, method.settings().merged(changes))
