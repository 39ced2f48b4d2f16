"""Getting an environment's code to another process, which may be on another machine."""

import contextlib
import copy
import dataclasses
import inspect
import sys
import sysconfig
from collections.abc import Callable
from functools import partial
from types import MethodType, SimpleNamespace
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import load_env_creator

from meta_mb.core.arrays import Array
from meta_mb.environments.factory import EnvFactory, registered_id

_MUTABLE = (np.ndarray, list, dict, SimpleNamespace)


class Portable:
    """An id or a factory on its way to another process, where it arrives as itself.

    An id takes its registration along, since the user's script may have made that.

    Args:
        with_code: Also send what the user's module defines, for a machine that lacks the file.
    """

    def __init__(self, source: str | EnvFactory, with_code: bool = False) -> None:
        self._source, self._with_code = source, with_code

    def __reduce__(self) -> tuple[Any, ...]:
        if not isinstance(self._source, str):
            if self._with_code:
                _send_code_of(self._source)
            return _arrive, (self._source, None)
        registration = gym.spec(registered_id(self._source))
        if not self._with_code:
            return _arrive, (self._source, registration)
        module = self._source.rpartition(":")[0]
        creator: Any = registration.entry_point
        if isinstance(creator, str) and _is_users(creator.partition(":")[0]):
            creator = load_env_creator(creator)
        _send_code_of(creator)
        name = registration.id if _is_users(module) else self._source
        return _arrive, (name, dataclasses.replace(registration, entry_point=creator))


def _arrive(source: str | EnvFactory, registration: Any) -> str | EnvFactory:
    if registration is not None:
        if isinstance(source, str) and ":" in source:
            registered_id(source)  # its module registers it
        gym.registry.setdefault(registration.id, registration)
    return source


def _is_users(module: str) -> bool:
    """Whether a loaded module is neither installed nor ours, so another machine may lack it."""
    file = getattr(sys.modules.get(module), "__file__", None)
    installed = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    return bool(file) and not str(file).startswith(installed) and not module.startswith("meta_mb")


def _send_code_of(thing: Any) -> None:
    if _is_users(module := getattr(thing, "__module__", "")):
        cloudpickle.register_pickle_by_value(sys.modules[module])


class FoundRule:
    """A `reward` or `terminated` that we found on an environment, and that no user has named.

    It can be sent without the environment. What travels is the function and the attributes that it
    reads, never a device or a socket. Those keep their first values, as they do in compiled code,
    so a rule that relies on one that changes is seen to disagree with `step()`.
    """

    def __init__(self, method: Callable[..., Array], sizes: tuple[int, int]) -> None:
        if inspect.ismethod(method) and issubclass(type(method.__self__), gym.Env):
            method = MethodType(method.__func__, _Excerpt(method.__self__))
        self._method, self._sizes = method, sizes
        self.__code__ = getattr(method, "__code__", None)
        self.is_estimate: bool = getattr(method, "is_estimate", False)

    def __call__(self, obs: Array, action: Array, next_obs: Array, xp: Any = np) -> Array:
        return self._method(obs, action, next_obs, xp)

    def __reduce__(self) -> tuple[Any, ...]:
        method = self._method
        if inspect.ismethod(method):
            obs, action = (np.ones((1, size)) for size in self._sizes)
            with np.errstate(all="ignore"), contextlib.suppress(Exception):  # see `dynamics.rules`
                method(obs, action, obs, np)
            return _rebuilt, (method.__func__, method.__self__, self._sizes)
        return FoundRule, (method, self._sizes)


def _rebuilt(function: Callable[..., Array], owner: Any, sizes: tuple[int, int]) -> FoundRule:
    return FoundRule(MethodType(function, owner), sizes)


class _Excerpt:
    """Stands in for an environment, and keeps each attribute that is read from it."""

    def __init__(self, env: object) -> None:
        self._whole, self._kind = env, type(env)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `super()` works in the environment's methods."""
        return self._kind

    def __getattr__(self, name: str) -> Any:
        if "_whole" not in vars(self) or name.startswith("__"):
            raise AttributeError(name)
        value = getattr(self._whole, name)
        if isinstance(value, gym.Env):
            value = _Excerpt(value)
        elif inspect.ismethod(value) and isinstance(value.__self__, gym.Env):
            value = partial(value.__func__, _Excerpt(value.__self__))
        elif isinstance(value, _MUTABLE) or dataclasses.is_dataclass(value):
            value = copy.copy(value)
        setattr(self, name, value)
        return value

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return _blank, (), {name: x for name, x in vars(self).items() if name != "_whole"}


def _blank() -> _Excerpt:
    return object.__new__(_Excerpt)
