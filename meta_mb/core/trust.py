"""What a stored run may make this process do: import a module, read a variable, dial a cluster.

Each is allowed once this user has named it on this machine. A file keeps one line for each.
"""

import contextlib
import importlib
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any, NamedTuple

from meta_mb.core.errors import UserError
from meta_mb.core.secrets import REFERENCE


class _Need(NamedTuple):
    """A module counts with its file, since another folder may hold another of the same name."""

    kind: str
    name: str
    file: str = ""

    def __str__(self) -> str:
        return f"the {self.kind} {self.name}" + (f" ({self.file})" if self.file else "")


_named: set[tuple[Path, str]] = set()  # in this process, in case the file cannot be written


def remember_named(settings: Mapping[str, Any]) -> None:
    """Trust from now on what these settings name, because they are the user's own."""
    path = _file()
    if new := {json.dumps(need) for need in _needs(settings)} - _trusted():
        _named.update((path, line) for line in new)
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a") as file:
                file.write("".join(f"{line}\n" for line in sorted(new)))


def untrusted(settings: Mapping[str, Any]) -> list[str]:
    """What stored settings name that is neither loaded nor was ever named by this user."""
    trusted = _trusted()
    return [
        str(need)
        for need in dict.fromkeys(_needs(settings))
        if json.dumps(need) not in trusted
        and not (need.kind == "module" and need.name in sys.modules)
        and not (need.kind == "variable" and need.name not in os.environ)
    ]


def check_trusted(settings: Mapping[str, Any], source: object) -> None:
    """Refuse stored settings that name anything `untrusted`."""
    if names := untrusted(settings):
        raise UserError(
            f"{source} names {', '.join(names)}, which you have not named on this machine. "
            "Importing a module runs its code. If you trust the run, add --trust "
            "(trust=True in Python)"
        )


def _file() -> Path:
    import platformdirs  # a policy that only acts needs nothing but NumPy

    named = os.environ.get("META_MB_TRUST_FILE")
    return Path(named or Path(platformdirs.user_state_dir("meta-mb"), "trusted.jsonl"))


def _trusted() -> set[str]:
    path, lines = _file(), []
    with contextlib.suppress(OSError):
        lines = path.read_text(errors="replace").splitlines()
    return {*lines, *(line for file, line in _named if file == path)}


def _needs(settings: Mapping[str, Any]) -> Iterator[_Need]:
    """Any text of the form `module:name` counts, since an environment may import its arguments."""
    if address := settings.get("ray_address"):
        yield _Need("Ray cluster", str(address))
    for text in _texts(settings):
        yield from (_Need("variable", name) for name in REFERENCE.findall(text))
        for word in dict.fromkeys([text, *re.split(r"[\s,\[\]()]+", text)]):
            for module in {word.partition(":")[0], word.rpartition(":")[0]} if ":" in word else ():
                yield from _modules(module)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(inner)
    elif isinstance(value, str):
        yield value
        if value.lstrip().startswith("{"):  # arguments may be JSON text, with escapes
            with contextlib.suppress(ValueError, RecursionError):
                yield from _texts(json.loads(value))


def _modules(name: str) -> list[_Need]:
    """The code that importing a name would run, its packages' too. This imports nothing."""
    found, parts, folders = [], name.split("."), None
    importlib.invalidate_caches()
    sys.path.append(str(Path.cwd()))
    try:
        for count in range(1, len(parts) + 1):
            prefix = ".".join(parts[:count])
            if module := sys.modules.get(prefix):
                file, folders = getattr(module, "__file__", None), getattr(module, "__path__", None)
            elif parts[count - 1] and (spec := _find(prefix, folders)):
                file, folders = spec.origin, spec.submodule_search_locations
            else:
                break
            if file:  # a plain folder has no code
                found.append(_Need("module", prefix, os.path.realpath(file)))
            if not (folders := list(folders or ())):
                break
    finally:
        sys.path.pop()
    return found


def _find(name: str, folders: list[str] | None) -> ModuleSpec | None:
    for finder in sys.meta_path:
        # Given the whole name, PathFinder may look for its package among the loaded modules.
        asked = name.rpartition(".")[2] if finder is PathFinder else name
        with contextlib.suppress(ImportError, AttributeError, ValueError):
            if spec := finder.find_spec(asked, folders):
                return spec
    return None
