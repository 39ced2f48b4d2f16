"""What a run shows while it goes: a line for each iteration, and a bar on a terminal."""

import math
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from meta_mb.runs.progress import Row

_HEADLINES = {
    "Itr": ".0f",
    "n_timesteps": ".0f",
    "Step_0-AverageReturn": ".1f",
    "AverageReturn": ".1f",
    "EvalReturn": ".1f",
    "EstimatedReturn": ".1f",
    "ImaginedReturn": ".1f",
    "ImaginedShortReturn": ".4g",
    "RealShortReturn": ".4g",
    "ModelHoldoutError": ".3g",
    "ItrTime": ".1f",
}
_RECENT_ITERATIONS = 5


class Terminal:
    """Prints to standard output. Where that is a file, each line carries the time left."""

    def __init__(self, steps: int, total_steps: int, quiet: bool) -> None:
        self._console = Console(quiet=quiet, markup=False, highlight=False, soft_wrap=True)
        self._total_steps = total_steps
        self._bar = Progress(
            BarColumn(),
            TextColumn("{task.description}"),
            console=self._console,
            transient=True,
            auto_refresh=False,
            disable=not self._console.is_interactive,
        )
        self._task = self._bar.add_task("compiling", total=total_steps, completed=steps)
        self._columns: list[str] = []
        self._marks: list[tuple[float, float]] = []
        self._bar.start()

    def say(self, message: str) -> None:
        self._console.print(message)

    def show(self, row: Row) -> None:
        columns = [name for name in _HEADLINES if name in row or name in self._columns]
        if columns != self._columns:  # a worker's first values may come after the first row
            self._columns = columns
            self.say("  ".join(columns))
        cells = [
            f"{value:>{len(name)}{_HEADLINES[name]}}" if not math.isnan(value) else " " * len(name)
            for name, value in ((name, row.get(name, math.nan)) for name in self._columns)
        ]
        status = self._status(row)
        self.say("  ".join([*cells, status] if self._bar.disable else cells))
        self._bar.update(self._task, completed=row["n_timesteps"], description=status, refresh=True)

    def show_status(self, message: str) -> None:
        """Put a passing message beside the bar or, if there is none, on a line."""
        if self._bar.disable:
            self.say(message)
        self._bar.update(self._task, description=message, refresh=True)

    def close(self) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def _status(self, row: Row) -> str:
        """The fraction done and the time left. The first iteration compiles, so it sets no pace."""
        steps, now = row["n_timesteps"], row["Time"]
        self._marks = [*self._marks[-_RECENT_ITERATIONS:], (steps, now)]
        status = f"{min(1, steps / self._total_steps):.0%}"
        steps_then, then = self._marks[0]
        if steps_then < steps < self._total_steps:
            left = (self._total_steps - steps) * (now - then) / (steps - steps_then)
            status += f", {timedelta(seconds=round(left))} left"
        return status
