"""Exports that are imported on first use, so that a package can load without TensorFlow."""

import ast
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

_ROOT = Path(__file__).parents[2]


def lazy_exports(file: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`, for the imports under its `if TYPE_CHECKING`."""
    [block] = [x for x in ast.parse(Path(file).read_bytes()).body if isinstance(x, ast.If)]
    imports = [x for x in block.body if isinstance(x, ast.ImportFrom)]
    homes = {
        alias.name: module
        for line in imports
        if _ROOT.joinpath(*(module := str(line.module)).split(".")[:-1]).exists()  # or deleted
        for alias in line.names
    }

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {Path(file).parent.name!r} has no attribute {name!r}")
        return getattr(importlib.import_module(homes[name]), name)

    return load, lambda: sorted(homes)
