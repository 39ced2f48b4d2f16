"""Short hashes that tell the user's functions apart, where their names do not."""

import contextlib
import dis
import hashlib
import inspect
import sys
import sysconfig
import warnings
from argparse import Namespace
from collections.abc import Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from meta_mb.core.secrets import without_secrets

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def fingerprints(**functions: object) -> dict[str, str]:
    """For each that is not None, a hash of its code and of the values that it reads.

    It does not depend on the process, the file, line numbers or secrets.
    """
    found = {}
    for role, function in functions.items():
        if function is not None:
            with contextlib.suppress(Exception):  # no odd object may stop a run
                names: set[str] = set()
                _plain(function, names, {})  # learns the names that any code within reach reads
                text = repr(_plain(function, names, {}))
                found[role] = hashlib.sha256(text.encode()).hexdigest()[:8]
    return found


def warn_of_changes(stored: Mapping[str, str], **functions: object) -> None:
    """This refuses nothing, since a function that was mended must be able to go on."""
    for role, found in fingerprints(**functions).items():
        if stored.get(role, found) != found:
            message = f"the {role} function, or a value that it reads, has changed since training"
            warnings.warn(f"{message} began, so results may differ from the run's", stacklevel=1)


def _plain(value: Any, names: set[str], seen: dict[int, Any]) -> Any:
    """A value as plain data. Of an object, that is its class and the attributes in `names`."""
    inner = partial(_plain, names=names, seen=seen)
    if value is None or isinstance(value, str | bytes | int | float | complex | range):
        return repr(value)
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        return value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, tuple | list):
        return [inner(x) for x in value]
    if isinstance(value, set | frozenset):
        return sorted(repr(inner(x)) for x in value)
    if isinstance(value, dict):
        items = sorted(without_secrets(value).items(), key=lambda item: repr(inner(item[0])))
        return [(inner(key), inner(x)) for key, x in items]
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, inner(value.co_consts)
    if isinstance(value, partial):
        return inner([value.func, value.args, value.keywords])
    if inspect.ismethod(value):
        return inner(value.__func__), inner(value.__self__)
    if id(value) in seen:
        return getattr(value, "__qualname__", None)
    seen[id(value)] = value
    if isinstance(value, FunctionType):
        return _function(value, names, seen)
    if isinstance(value, type):
        if not _is_users(value.__module__):
            return value.__module__, value.__qualname__
        members = {k: x for k, x in vars(value).items() if k[0] != "_" or callable(x)}
        return value.__qualname__, inner(value.__bases__), inner(members)
    if inspect.ismodule(value) and not _is_users(value.__name__):
        return value.__name__
    if isinstance(value, Mapping):  # such as os.environ, which differs between processes
        return None
    attributes = getattr(value, "__dict__", {})
    is_read_whole = isinstance(value, Namespace | SimpleNamespace) and "vars" in names
    if not _is_users(type(value).__module__) and not is_read_whole:
        attributes = {name: x for name, x in attributes.items() if name in names}
    label = getattr(value, "__name__", None) or (str(value) if hasattr(value, "__fspath__") else "")
    return inner([type(value), label, dict(attributes)])


def _function(function: FunctionType, names: set[str], seen: dict[int, Any]) -> Any:
    code, values = function.__code__, {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            values[name] = cell.cell_contents
    if not _is_users(function.__module__):  # a library's globals hold caches and registries
        return function.__module__, function.__qualname__, _plain(values, set(), seen)
    steps = [x for each in _codes(code) for x in dis.get_instructions(each)]
    names |= (own := {name for each in _codes(code) for name in each.co_names})
    read = {x.argval for x in steps if x.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    values |= {name: x for name, x in function.__globals__.items() if name in read}
    # What the function itself counts or collects is no part of what it does.
    written = {x.argval for x in steps if x.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    values = {
        name: x
        for name, x in values.items()
        if name not in written and not ("append" in own and isinstance(x, list))
    }
    parameters = reversed(code.co_varnames[: code.co_argcount])
    defaults = dict(zip(parameters, reversed(function.__defaults__ or ()), strict=False))
    return _plain([code, defaults, function.__kwdefaults__, values], names, seen)


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _is_users(module: str | None) -> bool:
    if module is None or module == "__main__":
        return True
    if module.partition(".")[0] in (*sys.stdlib_module_names, "meta_mb", "meta_mb_envs"):
        return False
    return not str(getattr(sys.modules.get(module), "__file__", "")).startswith(_INSTALLED)
