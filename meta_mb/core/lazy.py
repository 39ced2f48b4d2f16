"""Exports that are imported on first use, so that a package can load without TensorFlow."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any


def lazy_exports(package: str, exports: Mapping[str, list[str]]) -> Callable[[str], Any]:
    """A package's `__getattr__`, given the names that each of its modules defines."""

    def load(name: str) -> Any:
        for module, names in exports.items():
            if name in names:
                return getattr(importlib.import_module(f"{package}.{module}"), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load
