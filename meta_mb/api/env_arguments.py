"""Reading an environment's arguments, and laying some over others."""

from collections.abc import Mapping
from typing import Any

from meta_mb.core import UserError
from meta_mb.core.settings import RunSettings


def parsed_arguments(given: Any) -> dict[str, Any]:
    """Arguments from a dict, JSON text or None. A refusal does not repeat what may be secret."""
    try:
        return RunSettings().merged({"env_kwargs": given}).env_kwargs
    except UserError as error:
        if (message := str(error)).startswith("env_kwargs must"):
            raise UserError(message.partition(", not ")[0]) from None
        raise UserError(f"env_kwargs gives {message.rpartition(' gives ')[2]}") from None


def merged_arguments(lower: Any, upper: Any) -> dict[str, Any]:
    """The `lower` arguments, with those that `upper` gives replaced, within nested dicts too."""
    return _merged(parsed_arguments(lower), parsed_arguments(upper))


def _merged(lower: Any, upper: Any) -> Any:
    if not (isinstance(lower, Mapping) and isinstance(upper, Mapping)):
        return upper
    return {**lower, **{key: _merged(lower.get(key), x) for key, x in upper.items()}}
