"""What a user's callback is given after each iteration."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any

from meta_mb.core import Metrics, UserError
from meta_mb.policies.trained import TrainedPolicy


class Progress:
    """The iteration that has just ended, before its row is written.

    Attributes:
        row: The row of `progress.csv`, by column. `AverageReturn` is NaN if no episode ended.
        folder: The run folder.
    """

    def __init__(self, row: Metrics, folder: Path, policy: Callable[[], TrainedPolicy]) -> None:
        self.row, self.folder, self.is_stopping = MappingProxyType(row), folder, False
        self._row, self._policy, self._taken = row, policy, set(row)

    @cached_property
    def policy(self) -> TrainedPolicy:
        """The policy as it is now, as `load_policy` would give it."""
        return self._policy()

    def log(self, name: str, value: Any) -> None:
        """Add a number to the row."""
        if name in self._taken:
            raise UserError(f"the log has a column {name} already; choose another name")
        if not isinstance(name, str) or not re.fullmatch(r"\w[^\r\n]*", name):
            raise UserError(f"a column's name must begin with a letter or digit, unlike {name!r}")
        try:
            self._row[name] = float(value)
        except (TypeError, ValueError) as error:
            raise UserError(f"the log holds numbers, but {name} is {value!r}") from error

    def stop(self) -> None:
        """End the run with this iteration, as if it had used up its steps."""
        self.is_stopping = True


Callback = Callable[[Progress], object]
Callbacks = Callback | str | Iterable[Callback | str]
"""One or several, each a function or its `module:name`."""
