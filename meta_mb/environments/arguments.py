"""Reading an environment's arguments, and laying some over others."""

from collections.abc import Mapping
from typing import Any

from meta_mb.core.settings import RunSettings


def parsed_arguments(given: Any) -> dict[str, Any]:
    """Arguments from a dict, JSON text or None."""
    return RunSettings().merged({"env_kwargs": given}).env_kwargs


def merged_arguments(lower: Any, upper: Any) -> dict[str, Any]:
    """The `lower` arguments, with those that `upper` gives replaced, within nested dicts too."""
    return _merged(parsed_arguments(lower), parsed_arguments(upper))


def _merged(lower: Any, upper: Any) -> Any:
    if not (isinstance(lower, Mapping) and isinstance(upper, Mapping)):
        return upper
    return {**lower, **{key: _merged(lower.get(key), x) for key, x in upper.items()}}
