"""The DeepMind Control Suite, whose ids Shimmy registers as `dm_control/DOMAIN-TASK-v0`."""

import importlib
import warnings

from meta_mb.core import UserError

NAMESPACE = "dm_control/"


def register() -> None:
    try:
        with warnings.catch_warnings(action="ignore"):  # of a missing display
            for name in ("dm_control.suite", "shimmy"):
                importlib.import_module(name)
    except ImportError as error:
        raise UserError(
            "DeepMind Control is not installed; install it with: pip install 'meta-mb[dm-control]'"
        ) from error
